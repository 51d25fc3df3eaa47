#include "hub/readers.h"

#include "store/open.h"
#include "util/workers.h"

#define READER_COUNT 4

struct reading_task {
    struct readers *readers;
    const struct store_task_type *type;
    void *data;
    store_t *store; /* opened on the worker if NULL */
    GError *error;
};

struct readers {
    const struct options *options;
    struct workers *workers;
    GQueue waiting, idle_stores;
    unsigned running;
    _Atomic unsigned count;
    _Atomic bool interrupted;
};

static void read_store(void *data)
{
    struct reading_task *task = data;
    task->store = task->store ?: store_open(task->readers->options, &task->error);
    if (!task->store)
        return;
    g_autoptr(GError) own = NULL;
    task->store->db->interrupted = &task->readers->interrupted;
    store_begin(task->store, STORE_READ);
    task->type->run(task->store, task->data, &own);
    /* After the store has failed, "not found" means nothing. */
    if (store_commit(task->store, &task->error))
        task->error = g_steal_pointer(&own);
}

static void start_next(struct readers *readers);

static void answer(void *data)
{
    struct reading_task *task = data;
    struct readers *readers = task->readers;
    if (task->store)
        g_queue_push_head(&readers->idle_stores, task->store);
    readers->running--;
    readers->count--;
    task->type->done(task->data, task->error);
    g_clear_error(&task->error);
    start_next(readers);
}

static void start_next(struct readers *readers)
{
    static const struct task_type type = { read_store, answer, g_free };
    if (readers->running == READER_COUNT || !readers->waiting.length)
        return;
    struct reading_task *task = g_queue_pop_head(&readers->waiting);
    task->store = g_queue_pop_head(&readers->idle_stores);
    readers->running++;
    workers_submit(readers->workers, &type, task);
}

struct readers *readers_new(struct event_base *base, const struct options *options)
{
    struct readers *readers = g_new0(struct readers, 1);
    readers->options = options;
    readers->workers = workers_new(base);
    return readers;
}

void readers_free(struct readers *readers)
{
    g_assert(readers->count == 0);
    workers_free(readers->workers);
    while (readers->idle_stores.length)
        store_close(g_queue_pop_head(&readers->idle_stores));
    g_free(readers);
}

void readers_submit(struct readers *readers, const struct store_task_type *type, void *data)
{
    struct reading_task *task = g_new(struct reading_task, 1);
    *task = (struct reading_task){ .readers = readers, .type = type, .data = data };
    g_queue_push_tail(&readers->waiting, task);
    readers->count++;
    start_next(readers);
}

unsigned readers_waiting(const struct readers *readers)
{
    return readers->count;
}

void readers_interrupt(struct readers *readers)
{
    readers->interrupted = true;
}
