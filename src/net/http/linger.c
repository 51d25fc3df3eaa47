#include "net/http/linger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "util/clock.h"

#define LINGER_LIMIT 32
#define LINGER_SECONDS 2.0

struct lingerer {
    GQueue *queue;
    GList link;
    struct event *readable;
    double end;
};

static void linger_stop(struct lingerer *lingerer)
{
    int fd = event_get_fd(lingerer->readable);
    event_free(lingerer->readable);
    close(fd);
    g_queue_unlink(lingerer->queue, &lingerer->link);
    g_free(lingerer);
}

static void drain(evutil_socket_t fd, short what, void *data)
{
    struct lingerer *lingerer = data;
    char dropped[16 << 10];
    ssize_t size = recv(fd, dropped, sizeof dropped, MSG_DONTWAIT);
    if (what & EV_TIMEOUT || size == 0 || (size < 0 && errno != EAGAIN) ||
        clock_steady() > lingerer->end)
        linger_stop(lingerer);
}

void linger_start(GQueue *lingering, struct event_base *base, int fd)
{
    int copy = lingering->length < LINGER_LIMIT ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0)
        return;
    struct lingerer *lingerer = g_new(struct lingerer, 1);
    *lingerer = (struct lingerer){
        .queue = lingering,
        .link.data = lingerer,
        .readable = event_new(base, copy, EV_READ | EV_PERSIST, drain, lingerer),
        .end = clock_steady() + LINGER_SECONDS,
    };
    g_queue_push_tail_link(lingering, &lingerer->link);
    struct timeval patience = clock_timeval(LINGER_SECONDS);
    event_add(lingerer->readable, &patience);
}

void linger_stop_all(GQueue *lingering)
{
    while (!g_queue_is_empty(lingering))
        linger_stop(g_queue_peek_head(lingering));
}
