/* The kernel's own figures for a job, which other tools show and we do not. They are read only
 * when such a tool's format is asked for. */
#pragma once

#include "node/jobs/tracker.h"

enum figure {
    FIGURE_ANONYMOUS,
    FIGURE_FILE, /* shared memory included */
    FIGURE_MAPPED_FILE,
    FIGURE_UNEVICTABLE,
    FIGURE_MEMORY_FAILS, /* v1: times that the limit was hit; v2: times that reclaim failed */
    FIGURE_SWAP_CHARGED, /* v1: with the memory */
    FIGURE_SWAP_LIMIT,   /* likewise; INFINITY for none */
    FIGURE_SWAP_FAILS,
    FIGURE_CPU_STALLED, /* seconds in which all of its tasks waited */
    FIGURE_MEMORY_STALLED,
    FIGURE_QUOTA_PERIODS,
    FIGURE_THROTTLED_PERIODS,
    FIGURE_COUNT
};

/* For one of the snapshot's jobs, summed over its folders. What cannot be read is unknown. */
void figures_read(const struct tracker *tracker, const struct job *job,
                  double figures[FIGURE_COUNT]);
