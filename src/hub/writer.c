#include "hub/writer.h"

#include <math.h>

#include "store/open.h"
#include "store/series/tsdb.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/loop.h"
#include "util/workers.h"

/* A hub under load begins a transaction at most this often; a quiet one begins at once. */
#define GATHER_SECONDS 0.1
#define QUIET_TASKS_PER_SECOND 50
/* Transactions end after this long, so that answers keep coming and other processes can write. */
#define TRANSACTION_SECONDS 0.5

struct store_task {
    const struct store_task_type *type;
    void *data;
    GError *error;
};

struct writer {
    store_t *store;
    struct workers *workers;
    struct event *timer;
    GQueue waiting;
    _Atomic unsigned count;
    bool busy;
    double last_begun, last_gap, failed_at;

    /* Only the worker may touch these while busy is set. */
    GQueue taken, finished;
    GError *error;
};

static void write_taken(void *data)
{
    struct writer *writer = data;
    store_t *store = writer->store;
    double end = clock_steady() + TRANSACTION_SECONDS;
    store_begin(store, STORE_WRITE);
    do {
        struct store_task *task = g_queue_pop_head(&writer->taken);
        store_begin_piece(store);
        bool keep = task->type->run(store, task->data, &task->error);
        store_end_piece(store, keep, keep ? &task->error : NULL);
        g_queue_push_tail(&writer->finished, task);
    } while (writer->taken.length && clock_steady() < end && !store->db->error);
    store_commit(store, &writer->error);
}

static void schedule(struct writer *writer)
{
    if (writer->busy || !writer->waiting.length || evtimer_pending(writer->timer, NULL))
        return;
    bool loaded = writer->last_gap < 1.0 / QUIET_TASKS_PER_SECOND;
    loop_arm(writer->timer,
             loaded ? MAX(writer->last_begun + GATHER_SECONDS - clock_steady(), 0) : 0);
}

static void answer_finished(void *data)
{
    struct writer *writer = data;
    g_autoptr(GError) failure = g_steal_pointer(&writer->error);
    while (writer->taken.length)
        g_queue_push_head(&writer->waiting, g_queue_pop_tail(&writer->taken));
    if (failure) {
        writer->failed_at = clock_steady();
        /* Fail the waiting tasks too: each would wait out the same timeout, and another hub may
         * work. */
        while (writer->waiting.length)
            g_queue_push_tail(&writer->finished, g_queue_pop_head(&writer->waiting));
    }
    for (struct store_task *task; (task = g_queue_pop_head(&writer->finished)); g_free(task)) {
        const GError *error = task->error ?: failure;
        writer->count--;
        if (task->type->done)
            task->type->done(task->data, error);
        g_clear_error(&task->error);
    }
    writer->busy = false;
    schedule(writer);
}

static void begin(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    static const struct task_type type = { write_taken, answer_finished, NULL };
    struct writer *writer = data;
    double now = clock_steady();
    writer->last_gap = (writer->last_gap + (now - writer->last_begun) / writer->waiting.length) / 2;
    writer->last_gap = MIN(writer->last_gap, 1);
    writer->last_begun = now;
    writer->busy = true;
    writer->taken = writer->waiting;
    g_queue_init(&writer->waiting);
    workers_submit(writer->workers, &type, writer);
}

struct writer *writer_new(struct event_base *base, const struct options *options, GError **error)
{
    store_t *store = store_open(options, error);
    if (!store)
        return NULL;
    struct writer *writer = g_new0(struct writer, 1);
    writer->store = store;
    writer->failed_at = -INFINITY;
    writer->workers = workers_new(base);
    writer->timer = evtimer_new(base, begin, writer);
    return writer;
}

void writer_free(struct writer *writer)
{
    g_assert(writer->count == 0);
    workers_free(writer->workers);
    event_free(writer->timer);
    store_close(writer->store);
    g_free(writer);
}

void writer_submit(struct writer *writer, const struct store_task_type *type, void *data)
{
    struct store_task *task = g_new(struct store_task, 1);
    *task = (struct store_task){ .type = type, .data = data };
    g_queue_push_tail(&writer->waiting, task);
    writer->count++;
    schedule(writer);
}

unsigned writer_waiting(const struct writer *writer)
{
    return writer->count;
}

uint64_t writer_dropped_samples(const struct writer *writer)
{
    return writer->store->tsdb ? tsdb_dropped_groups(writer->store->tsdb) : 0;
}

double writer_failed_at(const struct writer *writer)
{
    return writer->failed_at;
}

char *writer_place(const struct writer *writer)
{
    const store_t *store = writer->store;
    return g_strconcat(store->db->name, store->tsdb ? " and its series in " : NULL,
                       store->tsdb ? tsdb_name(store->tsdb) : NULL, NULL);
}
