/* Keeps the record of each run that has many nodes, so that a reader need not load them all. It is
 * as old as the run's row, and is dropped when the job starts or ends on a node. */
#pragma once

#include "format/record_nodes.h"
#include "store/store.h"

/* A run that was seen on more nodes than this is wide. */
#define WIDE_NODES 100
/* A kept record names this many nodes at most. */
#define WIDE_NAMES 1000

/* Changes the record's findings and price. */
void wide_keep(store_t *store, int64_t job, struct record *record);
void wide_drop(store_t *store, int64_t job);

/* The run's record as in a list, with advice and price. NULL if none is kept for these options.
 * Its "awaiting_advice" is the advice for a record that awaits_accounting. */
json_t *wide_read(store_t *store, int64_t job);

/* The nodes of a kept record, as the source for wide_load_node. */
struct wide_nodes {
    store_t *store;
    int64_t job;
    double gpu_scale;
    GArray *uses; /* of struct node_use; the caller frees it */
};
bool wide_read_nodes(store_t *store, int64_t job, struct wide_nodes *nodes);
node_loader wide_load_node;

/* Makes records again that were kept for other options or by another release, until the deadline on
 * the steady clock. False if none was due. */
bool wide_mend_some(store_t *store, double deadline);
