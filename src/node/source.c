#include "node/source.h"

#include "util/loop.h"

void source_read_begins(struct source_context *context)
{
    context->awaited++;
}

void source_read_ends(struct source_context *context)
{
    g_assert(context->awaited > 0);
    if (--context->awaited == 0 && context->round_end)
        loop_arm(context->round_end, 0);
}

bool source_is_in_round(const struct source_context *context)
{
    return context->round_end &&
           (context->awaited > 0 || evtimer_pending(context->round_end, NULL));
}

static void task_run(void *data)
{
    struct source_task *task = data;
    task->type->run(task->data, task->root);
}

static void task_done(void *data)
{
    struct source_task *task = data;
    struct source_context *context = task->context;
    if (!context)
        return;
    bool awaited = !task->overdue;
    task->running = false;
    if (task->deadline)
        evtimer_del(task->deadline);
    task->type->done(task->owner, task->data);
    context->changed = true;
    if (awaited)
        source_read_ends(context);
}

/* A worker that was stuck can drop the last reference on its own thread. */
static void task_unref(void *data)
{
    struct source_task *task = data;
    if (!g_atomic_int_dec_and_test(&task->references))
        return;
    task->type->free(task->data);
    root_unref(task->root);
    g_free(task);
}

static void on_deadline(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct source_task *task = data;
    struct source_context *context = task->context;
    task->overdue = true;
    if (task->type->overdue)
        task->type->overdue(task->owner, task->data);
    source_read_ends(context);
}

struct source_task *source_task_new(struct source_context *context,
                                    const struct source_task_type *type, void *owner, void *data)
{
    struct source_task *task = g_new(struct source_task, 1);
    *task = (struct source_task){ .data = data,
                                  .type = type,
                                  .context = context,
                                  .owner = owner,
                                  .root = root_ref(context->root),
                                  .references = 1 };
    return task;
}

bool source_task_start(struct source_task *task, double deadline)
{
    static const struct task_type type = { task_run, task_done, task_unref };
    if (task->running)
        return false;
    task->running = true;
    task->overdue = false;
    if (deadline > 0) {
        task->deadline = task->deadline ?: evtimer_new(task->context->base, on_deadline, task);
        loop_arm(task->deadline, deadline);
    }
    g_atomic_int_inc(&task->references);
    source_read_begins(task->context);
    workers_submit(task->context->workers, &type, task);
    return true;
}

void source_task_free(struct source_task *task)
{
    if (!task)
        return;
    if (task->running && !task->overdue)
        source_read_ends(task->context);
    g_clear_pointer(&task->deadline, event_free);
    task->context = NULL;
    task_unref(task);
}
