/* The runs that their scheduler has not closed, and when each is next to be asked about by its id.
 * One that is in the scheduler's list of running jobs needs no question until it drops out. */
#pragma once

#include "model/accounting_entry.h"
#include "store/store.h"

/* For a run that a node has told of. */
void open_runs_add(store_t *store, int64_t job, const char *scheduler, const char *id);

/* Closes the run, or notes that it is listed as running. */
void open_runs_note_accounting_entry(store_t *store, int64_t job,
                                     const struct accounting_entry *entry);

/* Makes those due that were last listed as running before this time. */
void open_runs_unlist(store_t *store, const char *scheduler, double before);

/* Looks through some more of the runs of a database of version 1, which kept no such list. */
void open_runs_find_older(store_t *store);

/* Some runs that are asked about together. */
struct open_batch {
    GArray *jobs;    /* of int64_t */
    GHashTable *ids; /* for each id, a double: the earliest start of those runs */
};

/* Those that are due, which are put off for longer each time. False if there is none. */
bool open_runs_take_due(store_t *store, const char *scheduler, struct open_batch *batch);
void open_batch_clear(struct open_batch *batch);

/* Drops the verdicts on earlier jobs that had the same ids. */
void open_batch_filter(const struct open_batch *batch, GPtrArray *entries);

/* Once the answer, which was asked for at that time, is stored. A scheduler that forgets will never
 * tell of a run that it has left out. */
void open_runs_conclude(store_t *store, const struct open_batch *batch, double asked, bool forgets);
