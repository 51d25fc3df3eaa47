#include "hub/readers.h"

#include "util/workers.h"

#define READER_COUNT 4

struct reading_chore {
    struct readers *readers;
    const struct chore_type *type;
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
    struct reading_chore *chore = data;
    chore->store = chore->store ?: store_open(chore->readers->options, &chore->error);
    if (!chore->store)
        return;
    g_autoptr(GError) own = NULL;
    chore->store->db->interrupted = &chore->readers->interrupted;
    store_begin(chore->store, STORE_READ);
    chore->type->run(chore->store, chore->data, &own);
    /* After the store has failed, "not found" means nothing. */
    if (store_commit(chore->store, &chore->error))
        chore->error = g_steal_pointer(&own);
}

static void start_next(struct readers *readers);

static void answer(void *data)
{
    struct reading_chore *chore = data;
    struct readers *readers = chore->readers;
    if (chore->store)
        g_queue_push_head(&readers->idle_stores, chore->store);
    readers->running--;
    readers->count--;
    chore->type->done(chore->data, chore->error);
    g_clear_error(&chore->error);
    start_next(readers);
}

static void start_next(struct readers *readers)
{
    static const struct task_type type = { read_store, answer, g_free };
    if (readers->running == READER_COUNT || !readers->waiting.length)
        return;
    struct reading_chore *chore = g_queue_pop_head(&readers->waiting);
    chore->store = g_queue_pop_head(&readers->idle_stores);
    readers->running++;
    workers_submit(readers->workers, &type, chore);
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
    workers_free(readers->workers);
    while (readers->idle_stores.length)
        store_close(g_queue_pop_head(&readers->idle_stores));
    g_free(readers);
}

void readers_submit(struct readers *readers, const struct chore_type *type, void *data)
{
    struct reading_chore *chore = g_new(struct reading_chore, 1);
    *chore = (struct reading_chore){ .readers = readers, .type = type, .data = data };
    g_queue_push_tail(&readers->waiting, chore);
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
