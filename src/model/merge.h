/* The only place where two values of a metric become one. */
#pragma once

#include "model/metric.h"
#include "util/number.h"

enum merge_axis {
    ACROSS_RESTARTS,      /* a later session of an agent, on the same cgroup */
    ACROSS_LATER_CGROUPS, /* of the job on the same node */
    ACROSS_SIBLINGS,      /* its cgroups on one node at the same time, within one allocation */
    ACROSS_NODES,         /* or allocations */
    ACROSS_ITEMS,         /* such as all of its GPUs */
    ACROSS_ARRAY,
    MERGE_AXIS_COUNT
};

/* Merges from, which is the later, into into. Unknown values are skipped. Only a share across
 * restarts needs earlier, which is into's fraction of the time of both. */
void metrics_merge(const struct metric *metrics, unsigned count, enum merge_axis axis, double *into,
                   const double *from, double earlier);

/* The mean of two values, each with its weight. One that has no weight counts only if the other
 * is unknown. */
double weighted_mean(double mean, double weight_so_far, double value, double weight);

/* The mean over time of a share that changed from before to after at that fraction of the time. */
static inline double mean_share(double before, double after, double earlier)
{
    return before > 0 && after > 0 && earlier >= 0 ? after + (before - after) * earlier
                                                   : known_or(after, before);
}
