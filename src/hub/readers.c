/* SQLite can start its log anew only at a moment when nobody reads it, which never comes while
 * queries overlap. Waiting for that moment would let one slow query hold up all others, or the
 * writer. So when the log is long, the tasks that are running may finish while new ones start as
 * usual. Then the new ones are interrupted, the log is emptied, and they run again. */
#include "hub/readers.h"

#include "store/open.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/loop.h"
#include "util/units.h"
#include "util/workers.h"

#define SWEEP_SECONDS 0.1
#define READERS_IN_LANE 4
#define READER_COUNT ((size_t)LANE_COUNT * READERS_IN_LANE)

static const struct {
    unsigned readers, tasks_of_caller;
} limits[LANE_COUNT] = {
    [LANE_OWN] = { 2, G_MAXUINT },
    /* Until they are identified, all users of a login node can look like one caller. */
    [LANE_IDENTIFY] = { READERS_IN_LANE, 1024 },
    [LANE_QUERY] = { READERS_IN_LANE, 256 },
};

enum stop { STOP_NONE, STOP_FOR_LOG, STOP_ABANDONED, STOP_LATE, STOP_HUB };

struct reading_task {
    struct ticket ticket;
    struct reading_type type;
    void *data;
    double submitted;
    enum stop stop;
    bool may_finish; /* before the log is emptied */
};

struct reader {
    struct readers *readers;
    struct workers *thread;    /* its own, so that a task never waits for one to be started */
    struct reading_task *task; /* NULL while it is idle */
    _Atomic bool interrupted;

    /* Only the worker may touch these while there is a task. */
    store_t *store;
    GError *store_error, *task_error;
};

struct readers {
    struct event_base *base;
    const struct options *options;
    struct writer *writer;
    struct event *sweep;
    struct shares *shares[LANE_COUNT];
    struct reader all[READER_COUNT];
    enum { LOG_SHORT, LOG_LONG, LOG_EMPTYING } log;
    bool stopping;
    _Atomic unsigned count;
};

static void read_store(void *data)
{
    struct reader *reader = data;
    reader->store = reader->store ?: store_open(reader->readers->options, &reader->store_error);
    store_t *store = reader->store;
    if (!store)
        return;
    store->db->interrupted = &reader->interrupted;
    store_begin(store, STORE_READ);
    reader->task->type.task.run(store, reader->task->data, &reader->task_error);
    store_commit(store, &reader->store_error);
}

static void finish(struct readers *readers, struct reading_task *task, const GError *error)
{
    shares_leave(readers->shares[task->type.lane], &task->ticket);
    readers->count--;
    task->type.task.done(task->data, error);
    g_free(task);
}

static void finish_stopped(struct readers *readers, struct reading_task *task)
{
    g_autoptr(GError) error = NULL;
    struct short_text deadline = units_duration(readers->options->hub.query_deadline);
    if (task->stop == STOP_HUB)
        fail_with(&error, "the hub is stopping");
    else if (task->stop == STOP_ABANDONED)
        fail_with(&error, "the query was dropped, since the client closed its end");
    else if (task->ticket.has_place)
        fail_as(&error, ERROR_TIMEOUT,
                "the query did not finish within the hub's --query-deadline of %s; ask for less",
                deadline.text);
    else
        fail_as(&error, ERROR_TIMEOUT,
                "the query waited behind others for the hub's --query-deadline of %s; try again",
                deadline.text);
    finish(readers, task, error);
}

static void start_tasks(struct readers *readers, enum lane lane);

static void answer(void *data)
{
    struct reader *reader = data;
    struct readers *readers = reader->readers;
    struct reading_task *task = g_steal_pointer(&reader->task);
    enum lane lane = task->type.lane;
    g_autoptr(GError) failure = g_steal_pointer(&reader->store_error);
    g_autoptr(GError) own = g_steal_pointer(&reader->task_error);
    if (failure && task->stop == STOP_FOR_LOG) {
        task->stop = STOP_NONE;
        shares_put_back(readers->shares[lane], &task->ticket);
    } else if (failure && task->stop) {
        finish_stopped(readers, task);
    } else {
        /* After the store has failed, "not found" means nothing. */
        finish(readers, task, failure ?: own);
    }
    start_tasks(readers, lane);
}

static void start_tasks(struct readers *readers, enum lane lane)
{
    static const struct task_type type = { read_store, answer, NULL };
    if (lane == LANE_QUERY && readers->log == LOG_EMPTYING)
        return;
    for (struct reading_task *task; (task = shares_next(readers->shares[lane]));) {
        struct reader *reader = &readers->all[(size_t)lane * READERS_IN_LANE];
        while (reader->task)
            reader++;
        reader->task = task;
        reader->interrupted = readers->stopping;
        task->stop = readers->stopping ? STOP_HUB : STOP_NONE;
        reader->thread = reader->thread ?: workers_new(readers->base);
        workers_submit(reader->thread, &type, reader);
    }
}

static void interrupt(struct reader *reader, enum stop why)
{
    if (!reader->task || why <= reader->task->stop)
        return;
    reader->task->stop = why;
    reader->interrupted = true;
}

static enum stop reason_to_stop(const struct readers *readers, const struct reading_task *task)
{
    double age = clock_steady() - task->submitted;
    if (readers->stopping)
        return STOP_HUB;
    /* A client such as socat closes its end and still awaits the answer, so spare quick queries. */
    if (task->type.lane == LANE_OWN || age < SWEEP_SECONDS)
        return STOP_NONE;
    if (task->type.is_abandoned(task->data))
        return STOP_ABANDONED;
    return age > readers->options->hub.query_deadline ? STOP_LATE : STOP_NONE;
}

static void drop_waiting(struct readers *readers, enum lane lane)
{
    for (GList *at = shares_waiting(readers->shares[lane]), *next; at; at = next) {
        struct reading_task *task = at->data;
        next = at->next;
        task->stop = reason_to_stop(readers, task);
        if (task->stop)
            finish_stopped(readers, task);
    }
}

static void resume_queries(void *data)
{
    struct readers *readers = data;
    readers->log = LOG_SHORT;
    start_tasks(readers, LANE_QUERY);
}

static void watch_log(struct readers *readers)
{
    if (!writer_log_is_long(readers->writer)) {
        readers->log = LOG_SHORT;
        return;
    }
    bool must_wait = false;
    for (struct reader *reader = readers->all; reader < readers->all + READER_COUNT; reader++) {
        if (reader->task && readers->log == LOG_SHORT)
            reader->task->may_finish = true;
        must_wait |= reader->task && reader->task->may_finish;
    }
    readers->log = must_wait ? LOG_LONG : LOG_EMPTYING;
    if (must_wait)
        return;
    for (struct reader *reader = readers->all; reader < readers->all + READER_COUNT; reader++)
        if (reader->task && reader->task->type.lane == LANE_QUERY)
            interrupt(reader, STOP_FOR_LOG);
    writer_empty_log(readers->writer, resume_queries, readers);
}

static void sweep(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct readers *readers = data;
    for (struct reader *reader = readers->all; reader < readers->all + READER_COUNT; reader++)
        if (reader->task)
            interrupt(reader, reason_to_stop(readers, reader->task));
    drop_waiting(readers, LANE_IDENTIFY);
    drop_waiting(readers, LANE_QUERY);
    if (readers->writer && !readers->stopping && readers->log != LOG_EMPTYING)
        watch_log(readers);
    if (readers->count)
        loop_arm(readers->sweep, SWEEP_SECONDS);
}

struct readers *readers_new(struct event_base *base, const struct options *options)
{
    struct readers *readers = g_new0(struct readers, 1);
    readers->base = base;
    readers->options = options;
    readers->sweep = evtimer_new(base, sweep, readers);
    for (int lane = 0; lane < LANE_COUNT; lane++)
        readers->shares[lane] = shares_new(limits[lane].readers, limits[lane].tasks_of_caller);
    for (struct reader *reader = readers->all; reader < readers->all + READER_COUNT; reader++)
        reader->readers = readers;
    return readers;
}

void readers_free(struct readers *readers)
{
    g_assert(readers->count == 0);
    for (struct reader *reader = readers->all; reader < readers->all + READER_COUNT; reader++) {
        workers_free(reader->thread);
        store_close(reader->store);
    }
    for (int lane = 0; lane < LANE_COUNT; lane++)
        shares_free(readers->shares[lane]);
    event_free(readers->sweep);
    g_free(readers);
}

void readers_make_way_for(struct readers *readers, struct writer *writer)
{
    readers->writer = writer;
}

bool readers_submit_for(struct readers *readers, struct caller caller,
                        const struct reading_type *type, void *data, GError **error)
{
    enum lane lane = type->lane;
    struct reading_task *task = g_new(struct reading_task, 1);
    *task = (struct reading_task){ .type = *type, .data = data, .submitted = clock_steady() };
    if (!shares_join(readers->shares[lane], &task->ticket, caller)) {
        g_free(task);
        return fail_with(error, "you have too many queries waiting (the limit is %u); try again",
                         limits[lane].tasks_of_caller);
    }
    readers->count++;
    if (!evtimer_pending(readers->sweep, NULL))
        loop_arm(readers->sweep, SWEEP_SECONDS);
    start_tasks(readers, lane);
    return true;
}

void readers_submit(struct readers *readers, const struct store_task_type *type, void *data)
{
    /* Each kind of task is a caller, so that a slow one leaves a reader for the others. */
    g_autofree char *kind = g_strdup_printf("%p", (const void *)type);
    readers_submit_for(readers, (struct caller){ kind, NULL },
                       &(struct reading_type){ LANE_OWN, *type, NULL }, data, NULL);
}

unsigned readers_waiting(const struct readers *readers)
{
    return readers->count;
}

void readers_interrupt(struct readers *readers)
{
    readers->stopping = true;
    for (struct reader *reader = readers->all; reader < readers->all + READER_COUNT; reader++)
        interrupt(reader, STOP_HUB);
}
