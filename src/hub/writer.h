/* Does all writing to the store. Tasks that wait together share one transaction and one fsync. */
#pragma once

#include <event2/event.h>

#include "hub/shares.h"
#include "store/store.h"

struct store_task_type {
    /* On a worker. If it fails, nothing that it wrote is kept. */
    bool (*run)(store_t *store, void *data, GError **error);
    /* On the loop. error is NULL only if what run wrote is on disk. The writer takes NULL too. */
    void (*done)(void *data, const GError *error);
};

struct writer *writer_new(struct event_base *base, const struct options *options, GError **error);
/* writer_waiting must be 0, since this closes the store that a running task would use. */
void writer_free(struct writer *writer);

void writer_submit(struct writer *writer, const struct store_task_type *type, void *data);

/* The same for a user's task. Only a few of these are ever ahead of an agent's batch. False, and
 * nothing is submitted, if the caller has too many waiting. */
bool writer_submit_for(struct writer *writer, struct caller caller,
                       const struct store_task_type *type, void *data, GError **error);

/* Whether readers have kept the write-ahead log from starting anew, so that it is due to be
 * emptied. */
bool writer_log_is_long(const struct writer *writer);

/* Tries that before the next transaction, and then calls done. Not again until then. */
void writer_empty_log(struct writer *writer, void (*done)(void *data), void *data);

/* How many tasks are not yet done. Any thread may ask. */
unsigned writer_waiting(const struct writer *writer);

/* How many nodes' samples the time-series server has refused for good. Any thread may ask. */
uint64_t writer_dropped_samples(const struct writer *writer);

/* When a whole transaction last failed, on the steady clock; -INFINITY if none has. */
double writer_failed_at(const struct writer *writer);

/* Where records and series are kept, as a new string. */
char *writer_place(const struct writer *writer);
