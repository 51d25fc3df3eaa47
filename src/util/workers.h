/* Threads for whatever can stall, so that the event loop never does. A task that is stuck does not
 * hold up the others: another thread takes its place, up to a limit. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

/* run is called on a worker. Then done and free, which may be NULL, are called on the loop. Once
 * the workers are freed only free is called, on any thread, so a task must own all that its run
 * touches. */
struct task_type {
    void (*run)(void *task);
    void (*done)(void *task);
    void (*free)(void *task);
};

struct workers;
struct workers *workers_new(struct event_base *base);
void workers_submit(struct workers *workers, const struct task_type *type, void *task);

/* Whether the calling thread is a worker whose pool is being freed, so that nobody waits for its
 * task any more. */
bool workers_task_is_cancelled(void);

/* Waits a moment for running tasks, and leaves stuck ones behind. */
void workers_free(struct workers *workers);
