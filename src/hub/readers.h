/* Does all reading from the store, on a few workers with a connection each, so that a slow query
 * holds up neither ingest nor the loop. */
#pragma once

#include "hub/writer.h"

struct readers *readers_new(struct event_base *base, const struct options *options);
/* readers_waiting must be 0, since a running task would use the readers after they are freed. */
void readers_free(struct readers *readers);

/* The task runs in a transaction that only reads. */
void readers_submit(struct readers *readers, const struct store_task_type *type, void *data);

/* How many tasks are not yet done. Any thread may ask. */
unsigned readers_waiting(const struct readers *readers);

/* Makes every task, running or waiting, fail soon. */
void readers_interrupt(struct readers *readers);
