#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/http/listener.h"
#include "net/socket_owner.h"
#include "unit.h"
#include "util/number.h"

#define SOME_USER 2001

struct pair {
    int listener, client, server;
    struct sockaddr_storage client_address, server_address;
    socklen_t size;
};

/* Root lends its sockets to somebody else, so that a wrong answer of 0 shows. */
static uid_t client_uid(void)
{
    return geteuid() ?: SOME_USER;
}

static int socket_of(uid_t uid, int family)
{
    uid_t before = geteuid();
    assert_int_equal(seteuid(uid), 0);
    int fd = socket(family, SOCK_STREAM, 0);
    assert_int_equal(seteuid(before), 0);
    return fd;
}

static void await(int fd, short events)
{
    assert_int_equal(poll(&(struct pollfd){ .fd = fd, .events = events }, 1, 20000), 1);
}

static struct pair connect_pair(const char *listen_at, const char *host)
{
    struct pair pair = { .listener = listener_open(listen_at, NULL) };
    if (pair.listener < 0)
        skip(); /* no IPv6 */
    g_autofree char *bound = listener_address(pair.listener);
    struct addrinfo *to;
    assert_int_equal(getaddrinfo(host, strrchr(bound, ':') + 1, NULL, &to), 0);
    pair.client = socket_of(client_uid(), to->ai_family);
    /* A port that connect chose might be shared with other connections, and so never come free. */
    pair.client_address.ss_family = to->ai_family;
    assert_int_equal(bind(pair.client, (struct sockaddr *)&pair.client_address, to->ai_addrlen), 0);
    assert_int_equal(connect(pair.client, to->ai_addr, to->ai_addrlen), 0);
    pair.size = to->ai_addrlen;
    freeaddrinfo(to);
    getsockname(pair.client, (struct sockaddr *)&pair.client_address, &pair.size);
    getpeername(pair.client, (struct sockaddr *)&pair.server_address, &pair.size);
    await(pair.listener, POLLIN);
    pair.server = accept(pair.listener, NULL, NULL);
    return pair;
}

static void close_pair(const struct pair *pair)
{
    close(pair->client);
    close(pair->server);
    close(pair->listener);
}

static void assert_owner(int fd, double wanted)
{
    assert_int_equal((long)known_or(socket_peer_owner(fd), -1), (long)known_or(wanted, -1));
    assert_int_equal((long)known_or(socket_peer_owner_from_proc(fd), -1),
                     (long)known_or(wanted, -1));
}

static void every_kind_of_loopback_address(void **state G_GNUC_UNUSED)
{
    static const char *const ends[][2] = {
        { "127.0.0.1:0", "127.0.0.1" },
        { "127.3.2.1:0", "127.3.2.1" },
        { "[::1]:0", "::1" },
        { "127.0.0.1:0", "::ffff:127.0.0.1" },
        { "[::ffff:127.0.0.1]:0", "127.0.0.1" },
        { "[::ffff:127.0.0.1]:0", "::ffff:127.0.0.1" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        struct pair pair = connect_pair(ends[i][0], ends[i][1]);
        assert_owner(pair.server, client_uid());
        close_pair(&pair);
    }
}

static void
a_socket_that_is_shut_down_has_an_owner_and_a_closed_one_none(void **state G_GNUC_UNUSED)
{
    struct pair pair = connect_pair("127.0.0.1:0", "127.0.0.1");
    shutdown(pair.client, SHUT_WR);
    await(pair.server, POLLIN);
    assert_owner(pair.server, client_uid());
    close(pair.client);
    pair.client = -1;
    assert_owner(pair.server, UNKNOWN);
    close_pair(&pair);
}

static void whoever_takes_the_port_next_is_not_the_owner(void **state G_GNUC_UNUSED)
{
    for (int listens = 0; listens < 2; listens++) {
        struct pair pair = connect_pair("127.0.0.1:0", "127.0.0.1");
        const struct linger reset = { .l_onoff = 1 };
        setsockopt(pair.client, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        close(pair.client);
        await(pair.server, POLLHUP);
        pair.client = socket_of(geteuid(), AF_INET);
        assert_int_equal(bind(pair.client, (struct sockaddr *)&pair.client_address, pair.size), 0);
        assert_int_equal(
            listens ? listen(pair.client, 1)
                    : connect(pair.client, (struct sockaddr *)&pair.server_address, pair.size),
            0);
        assert_owner(pair.server, UNKNOWN);
        close_pair(&pair);
    }
}

static void what_is_no_tcp_connection_has_none(void **state G_GNUC_UNUSED)
{
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    assert_owner(fds[0], UNKNOWN);
    close(fds[0]);
    close(fds[1]);
    assert_owner(-1, UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_loopback_address),
        cmocka_unit_test(a_socket_that_is_shut_down_has_an_owner_and_a_closed_one_none),
        cmocka_unit_test(whoever_takes_the_port_next_is_not_the_owner),
        cmocka_unit_test(what_is_no_tcp_connection_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
