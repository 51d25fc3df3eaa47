/* Does all reading from the store, on workers with a connection each, so that a slow query holds up
 * neither ingest nor the loop. Each lane has readers of its own, which its callers share. */
#pragma once

#include "hub/writer.h"

enum lane {
    LANE_OWN,      /* the hub's periodic tasks */
    LANE_IDENTIFY, /* finding out who is asking */
    LANE_QUERY,    /* a task here may be interrupted and run again from its start */
    LANE_COUNT
};

struct reading_type {
    enum lane lane;
    struct store_task_type task;
    /* On the loop: whether nobody awaits the result any more. */
    bool (*is_abandoned)(void *data);
};

struct readers *readers_new(struct event_base *base, const struct options *options);
/* readers_waiting must be 0, since a running task would use the readers after they are freed. */
void readers_free(struct readers *readers);

/* From now on, queries make way whenever this writer's log has grown long. */
void readers_make_way_for(struct readers *readers, struct writer *writer);

/* The task runs in LANE_OWN, in a transaction that only reads. */
void readers_submit(struct readers *readers, const struct store_task_type *type, void *data);

/* The same for a caller's task, which fails, run or not, once it is abandoned or --query-deadline
 * has passed. False, and nothing is submitted, if the caller has too many waiting. */
bool readers_submit_for(struct readers *readers, struct caller caller,
                        const struct reading_type *type, void *data, GError **error);

/* How many tasks are not yet done. Any thread may ask. */
unsigned readers_waiting(const struct readers *readers);

/* Makes every task, running or waiting, fail soon. */
void readers_interrupt(struct readers *readers);
