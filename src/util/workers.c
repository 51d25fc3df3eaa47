#include "util/workers.h"

#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/log.h"
#include "util/loop.h"

#define THREAD_LIMIT 64
#define STACK_SIZE (512 << 10)
/* With tasks waiting and none begun for this long, the threads count as stuck. */
#define STALL_SECONDS 0.05
#define IDLE_MICROSECONDS (2 * G_TIME_SPAN_SECOND)
#define FAREWELL_MICROSECONDS (300 * G_TIME_SPAN_MILLISECOND)

struct item {
    GList link;
    const struct task_type *type;
    void *task;
};

struct workers {
    struct event *wake, *watchdog;
    int wake_fd;

    GMutex lock; /* guards all below */
    GCond has_work, thread_ended;
    GQueue waiting, finished;
    unsigned threads, idle, begun, begun_at_last_check;
    bool closed, abandoned;
};

/* The pool that this thread works for. A pool lasts until the last of its threads has ended. */
static _Thread_local struct workers *own_pool;

static void item_free(struct item *item)
{
    if (item->type->free)
        item->type->free(item->task);
    g_free(item);
}

static struct item *pop(GQueue *queue)
{
    GList *link = g_queue_pop_head_link(queue);
    return link ? link->data : NULL;
}

static void destroy(struct workers *workers)
{
    g_mutex_clear(&workers->lock);
    g_cond_clear(&workers->has_work);
    g_cond_clear(&workers->thread_ended);
    g_free(workers);
}

static struct item *await_item(struct workers *workers)
{
    gint64 end = g_get_monotonic_time() + IDLE_MICROSECONDS;
    workers->idle++;
    while (!workers->closed && g_queue_is_empty(&workers->waiting))
        if (workers->threads == 1)
            g_cond_wait(&workers->has_work, &workers->lock);
        else if (!g_cond_wait_until(&workers->has_work, &workers->lock, end))
            break;
    workers->idle--;
    return pop(&workers->waiting);
}

static void *work(void *data)
{
    struct workers *workers = own_pool = data;
    g_mutex_lock(&workers->lock);
    for (struct item *item; (item = await_item(workers));) {
        workers->begun++;
        g_mutex_unlock(&workers->lock);
        item->type->run(item->task);
        g_mutex_lock(&workers->lock);
        if (workers->closed) {
            item_free(item);
            continue;
        }
        if (g_queue_is_empty(&workers->finished))
            eventfd_write(workers->wake_fd, 1);
        g_queue_push_tail_link(&workers->finished, &item->link);
    }
    bool last_owner = --workers->threads == 0 && workers->abandoned;
    g_cond_signal(&workers->thread_ended);
    g_mutex_unlock(&workers->lock);
    if (last_owner)
        destroy(workers);
    return NULL;
}

/* Called with the lock held. Signals belong to the loop's thread, so workers start with none. */
static void add_thread(struct workers *workers)
{
    if (workers->threads >= THREAD_LIMIT) {
        log_once("workers", "all %d worker threads are stuck, perhaps on a hung file system",
                 THREAD_LIMIT);
        return;
    }
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, work, workers) == 0)
        workers->threads++;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void check_progress(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct workers *workers = data;
    g_mutex_lock(&workers->lock);
    if (!g_queue_is_empty(&workers->waiting)) {
        if (workers->idle == 0 && workers->begun == workers->begun_at_last_check)
            add_thread(workers);
        workers->begun_at_last_check = workers->begun;
        loop_arm(workers->watchdog, STALL_SECONDS);
    }
    g_mutex_unlock(&workers->lock);
}

static void deliver(evutil_socket_t fd, short what G_GNUC_UNUSED, void *data)
{
    struct workers *workers = data;
    eventfd_t count;
    eventfd_read(fd, &count);
    g_mutex_lock(&workers->lock);
    GQueue finished = workers->finished;
    g_queue_init(&workers->finished);
    g_mutex_unlock(&workers->lock);
    for (struct item *item; (item = pop(&finished));) {
        if (item->type->done)
            item->type->done(item->task);
        item_free(item);
    }
}

struct workers *workers_new(struct event_base *base)
{
    struct workers *workers = g_new0(struct workers, 1);
    g_mutex_init(&workers->lock);
    g_cond_init(&workers->has_work);
    g_cond_init(&workers->thread_ended);
    workers->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    workers->wake = event_new(base, workers->wake_fd, EV_READ | EV_PERSIST, deliver, workers);
    workers->watchdog = evtimer_new(base, check_progress, workers);
    event_add(workers->wake, NULL);
    return workers;
}

void workers_submit(struct workers *workers, const struct task_type *type, void *task)
{
    struct item *item = g_new(struct item, 1);
    *item = (struct item){ .link.data = item, .type = type, .task = task };
    g_mutex_lock(&workers->lock);
    g_queue_push_tail_link(&workers->waiting, &item->link);
    if (workers->threads == 0)
        add_thread(workers);
    /* A signal is a system call, and each idle thread needs only one. */
    if (workers->waiting.length <= workers->idle)
        g_cond_signal(&workers->has_work);
    g_mutex_unlock(&workers->lock);
    if (!evtimer_pending(workers->watchdog, NULL))
        loop_arm(workers->watchdog, STALL_SECONDS);
}

bool workers_task_is_cancelled(void)
{
    if (!own_pool)
        return false;
    g_mutex_lock(&own_pool->lock);
    bool closed = own_pool->closed;
    g_mutex_unlock(&own_pool->lock);
    return closed;
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    event_free(workers->wake);
    event_free(workers->watchdog);
    g_mutex_lock(&workers->lock);
    workers->closed = true;
    close(workers->wake_fd);
    for (struct item *item; (item = pop(&workers->waiting)) || (item = pop(&workers->finished));)
        item_free(item);
    g_cond_broadcast(&workers->has_work);
    gint64 end = g_get_monotonic_time() + FAREWELL_MICROSECONDS;
    while (workers->threads > 0 && g_cond_wait_until(&workers->thread_ended, &workers->lock, end))
        ;
    bool abandoned = workers->abandoned = workers->threads > 0;
    g_mutex_unlock(&workers->lock);
    if (!abandoned)
        destroy(workers);
}
