#include "hub/writer.h"

#include <math.h>

#include "store/open.h"
#include "store/series/tsdb.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/workers.h"

/* A hub under load begins a transaction at most this often; a quiet one begins at once. */
#define GATHER_SECONDS 0.1
#define QUIET_TASKS_PER_SECOND 50
/* Transactions end after this long, so that answers keep coming and other processes can write. */
#define TRANSACTION_SECONDS 0.5
/* How many tasks of users may be in the queue. The others wait outside it. */
#define USERS_PLACES 16
#define TASKS_OF_CALLER 1024

struct store_task {
    struct ticket ticket; /* only a user's task has one */
    const struct store_task_type *type;
    void *data;
    GError *error;
};

struct writer {
    store_t *store;
    struct workers *workers;
    struct event *timer;
    GQueue waiting;
    struct shares *users;
    _Atomic unsigned count;
    bool busy;
    double last_begun, last_gap, failed_at;
    _Atomic int64_t log_size;
    int64_t log_stuck_at; /* its size when it could not be emptied; else 0 */
    void (*log_emptied)(void *data);
    void *log_data;

    /* Only the worker may touch these while busy is set. */
    GQueue taken, finished;
    GError *error;
};

static void measure_log(struct writer *writer)
{
    struct sql *db = writer->store->db;
    writer->log_size = db->engine->log_size ? db->engine->log_size(db) : 0;
}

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
    measure_log(writer);
}

static void empty_log(void *data)
{
    struct writer *writer = data;
    writer->store->db->engine->empty_log(writer->store->db);
    measure_log(writer);
}

static void schedule(struct writer *writer);

static void after_emptying(void *data)
{
    struct writer *writer = data;
    void (*done)(void *data) = writer->log_emptied;
    writer->log_stuck_at = writer->log_size;
    if (writer->log_stuck_at > SQL_LOG_LIMIT)
        log_once("log", "the write-ahead log is growing, since a long read such as a backup keeps "
                        "it from being emptied");
    writer->log_emptied = NULL;
    writer->count--;
    writer->busy = false;
    done(writer->log_data);
    schedule(writer);
}

static void schedule(struct writer *writer)
{
    static const struct task_type emptying = { empty_log, after_emptying, NULL };
    if (writer->busy)
        return;
    if (writer->log_emptied) {
        evtimer_del(writer->timer);
        writer->busy = true;
        workers_submit(writer->workers, &emptying, writer);
        return;
    }
    for (struct store_task *task; (task = shares_next(writer->users));)
        g_queue_push_tail(&writer->waiting, task);
    if (!writer->waiting.length || evtimer_pending(writer->timer, NULL))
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
        for (const GList *at = shares_waiting(writer->users); at; at = at->next)
            g_queue_push_tail(&writer->finished, at->data);
    }
    if (writer->log_size <= SQL_LOG_LIMIT) {
        writer->log_stuck_at = 0;
        log_recovered("log");
    }
    for (struct store_task *task; (task = g_queue_pop_head(&writer->finished)); g_free(task)) {
        const GError *error = task->error ?: failure;
        if (task->ticket.caller)
            shares_leave(writer->users, &task->ticket);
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
    writer->users = shares_new(USERS_PLACES, TASKS_OF_CALLER);
    writer->workers = workers_new(base);
    writer->timer = evtimer_new(base, begin, writer);
    return writer;
}

void writer_free(struct writer *writer)
{
    g_assert(writer->count == 0);
    workers_free(writer->workers);
    event_free(writer->timer);
    shares_free(writer->users);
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

bool writer_submit_for(struct writer *writer, struct caller caller,
                       const struct store_task_type *type, void *data, GError **error)
{
    struct store_task *task = g_new(struct store_task, 1);
    *task = (struct store_task){ .type = type, .data = data };
    if (!shares_join(writer->users, &task->ticket, caller)) {
        g_free(task);
        return fail_with(error, "you have too many writes waiting (the limit is %d); try again",
                         TASKS_OF_CALLER);
    }
    writer->count++;
    schedule(writer);
    return true;
}

/* Trying again at once would only stop the queries and the writer for nothing. */
bool writer_log_is_long(const struct writer *writer)
{
    return writer->log_size > writer->log_stuck_at + SQL_LOG_LIMIT;
}

void writer_empty_log(struct writer *writer, void (*done)(void *data), void *data)
{
    writer->log_emptied = done;
    writer->log_data = data;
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
