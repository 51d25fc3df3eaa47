/* Maintains each run's row in the table jobs, and builds the run's record. */
#pragma once

#include "model/record/record.h"
#include "store/store.h"

/* Hold this lock to change the tables jobs, parts or usage_sums. */
#define JOBS_LOCK "jobs"

/* How far the scheduler's clock may be off before a job would be counted twice. */
#define SKEW_SECONDS 120

/* Returns NULL for an SQL NULL. */
struct accounting_entry *jobs_decode_accounting_entry(store_t *store, struct sql_value bytes);

/* The first returns NULL if the run has none. */
struct accounting_entry *jobs_load_accounting_entry(store_t *store, int64_t job);
void jobs_save_accounting_entry(store_t *store, int64_t job, const struct accounting_entry *entry);

/* The run's job usages as of the latest samples, each with its sessions joined and its node's name
 * set. node_ids, unless it is NULL, gets the int64_t id of each one's node. */
GPtrArray *jobs_load_usages(store_t *store, int64_t job, GArray *node_ids);

/* NULL if there is no such row. */
struct record *jobs_load(store_t *store, int64_t job);

/* Recomputes the run's row and the daily sums from its job usages and its accounting entry. */
void jobs_recompute(store_t *store, int64_t job);

/* Call when a run gains or changes a job usage. Recomputes a small run now, and a large one soon.
 */
void jobs_note_usage(store_t *store, int64_t job, const struct job_usage *usage);

/* Recomputes some of the rows that are out of date or running, the stalest first. */
void jobs_recompute_due(store_t *store);

/* How many runs are in this state, self-reported ones aside. */
double jobs_count(store_t *store, const char *state);

/* Removes a run that has no job usages. */
void jobs_remove(store_t *store, int64_t job);
