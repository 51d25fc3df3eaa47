/* Loads, adds and merges the runs of one job id.
 *
 * An id can stand for several runs: after a requeue, or when the scheduler's numbers wrap. Nodes
 * and the scheduler report in any order and hours apart, so each report joins the run that it fits
 * in time. If it fits several runs, they are merged. */
#pragma once

#include "model/accounting_entry.h"
#include "store/nodes/nodes.h"

#define ROUNDING_SECONDS 1 /* schedulers count whole seconds */
#define NEAR_SECONDS 10    /* how far the clocks of two nodes can be apart, as the hub dates them */
#define BETWEEN_STEPS_SECONDS 86400

struct run {
    int64_t id;
    char *cluster;
    unsigned number;
    double start, end, restarts;
    bool running, steps_only, seen;
    struct accounting_entry *entry;
};

/* Of struct run, the oldest first. */
GArray *runs_of(store_t *store, const char *scheduler, const char *id);

/* Like runs_of. But a service of --jobs-under has a run on every node, so of many it loads only
 * this node's, which the job usage can fit, and the newest, which gives the next run number. */
GArray *runs_for_usage(store_t *store, int64_t node, const struct job_usage *usage);

bool run_is_in_cluster(const struct run *run, const char *cluster);

bool restarts_differ(double a, double b);

int64_t run_add(store_t *store, const GArray *runs, const char *scheduler,
                const struct job_identity *identity, double start);

/* Saves it, and updates what depends on it: the open runs, and the ids of components. */
void run_save_accounting_entry(store_t *store, int64_t job, const struct accounting_entry *entry);

/* Merges later into earlier, and returns the run that remains: later only if earlier is NULL. Two
 * runs that both have accounting entries stay apart. */
struct run *run_merge(store_t *store, struct run *earlier, struct run *later);

/* Decides between two runs that the scheduler has reported, when a job usage fits both. The earlier
 * may have no known end. */
bool job_usage_is_of_later(const struct job_usage *usage, double earlier_start, double later_start);
