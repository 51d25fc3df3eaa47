/* Cgroup statistics of a job that only other tools' formats show. They are read only when such a
 * format is requested. */
#pragma once

#include "node/jobs/tracker.h"

enum compat_stat {
    STAT_ANONYMOUS,
    STAT_FILE, /* shared memory included */
    STAT_MAPPED_FILE,
    STAT_UNEVICTABLE,
    STAT_MEMORY_FAILS, /* v1: times that the limit was hit; v2: times that reclaim failed */
    STAT_SWAP_CHARGED, /* v1: with the memory */
    STAT_SWAP_LIMIT,   /* likewise; INFINITY for none */
    STAT_SWAP_FAILS,
    STAT_CPU_STALLED, /* seconds in which all of its tasks waited */
    STAT_MEMORY_STALLED,
    STAT_QUOTA_PERIODS,
    STAT_THROTTLED_PERIODS,
    STAT_COUNT
};

/* For one of the snapshot's jobs, summed over its cgroups. What cannot be read is unknown. */
void compat_stats_read(const struct tracker *tracker, const struct job *job,
                       double stats[STAT_COUNT]);
