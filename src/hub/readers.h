/* All reading from the store: a few workers, each with a connection of its own, so that a slow
 * query holds up neither ingest nor the loop. */
#pragma once

#include "hub/writer.h"

struct readers *readers_new(struct event_base *base, const struct options *options);
/* No chore may be waiting. */
void readers_free(struct readers *readers);

/* The chore runs in a transaction that only reads. */
void readers_submit(struct readers *readers, const struct store_task_type *type, void *data);

/* How many chores are not yet done. Any thread may ask. */
unsigned readers_waiting(const struct readers *readers);

/* Makes every chore, running or waiting, fail soon. */
void readers_interrupt(struct readers *readers);
