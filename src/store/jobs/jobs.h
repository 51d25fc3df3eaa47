/* A run's row, and the record that it stands for. */
#pragma once

#include "model/record/record.h"
#include "store/store.h"

/* Whoever changes jobs, parts or usage_sums holds this. */
#define JOBS_LOCK "jobs"

/* NULL for NULL. */
struct accounting_entry *jobs_decode_accounting_entry(store_t *store, struct sql_value bytes);

/* The run's parts, each with its watches joined and its node named, as of the latest samples.
 * node_ids, unless it is NULL, gets the int64_t id of each one's node. */
GPtrArray *jobs_load_usages(store_t *store, int64_t job, GArray *node_ids);

/* NULL if there is no such row. */
struct record *jobs_load(store_t *store, int64_t job);

/* Brings the row and the sums of usage up to date with the run's parts and verdict. */
void jobs_settle(store_t *store, int64_t job);

/* Settles a run that has gained or changed this part: now if it is small, and else soon. */
void jobs_note_usage(store_t *store, int64_t job, const struct job_usage *usage);

/* Settles some of the rows that are behind or running, the stalest first. */
void jobs_settle_due(store_t *store);

/* How many runs are in this state, self-reported ones aside. */
double jobs_count(store_t *store, const char *state);

/* Removes a row that has no parts. */
void jobs_remove(store_t *store, int64_t job);
