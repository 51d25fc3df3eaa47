/* Loads, adds and merges the runs of one job id.
 *
 * An id can stand for several runs: after a requeue, or when the scheduler's numbers wrap. Nodes
 * and the scheduler report in any order and hours apart, so each report joins the run that it fits
 * in time. If it fits several runs, they are merged. */
#pragma once

#include "model/accounting_entry.h"
#include "store/jobs/load.h"
#include "store/nodes/nodes.h"

#define ROUNDING_SECONDS 1 /* schedulers count whole seconds */
#define NEAR_SECONDS 10    /* how far the clocks of two nodes can be apart, as the hub dates them */

struct run {
    int64_t id;
    char *cluster;
    unsigned number;
    double start, end, restarts;
    bool running, steps_only;
    bool recurs;   /* see store/jobs/reruns.h */
    unsigned seen; /* on how many nodes */
    struct accounting_entry *entry;
};

/* Of struct run, the oldest row first: the id's runs. Of many, it may leave out those that are far
 * from the time between start and end, but never the row also. end may be unknown. */
GArray *runs_near(store_t *store, const char *scheduler, const struct job_identity *identity,
                  double start, double end, int64_t also);

/* Whether the list is of an id with many runs, and so may not have them all. */
bool runs_recur(const GArray *runs);

/* Like runs_near. But a service of --jobs-under has a run on every node, so of many it loads only
 * this node's, which the job usage can fit, and the newest, which gives the next run number. */
GArray *runs_for_usage(store_t *store, int64_t node, const struct job_usage *usage, int64_t former);

/* Runs are reported in any order. This numbers them in the order of their starts. */
void runs_renumber(store_t *store, const char *scheduler, const char *id);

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
