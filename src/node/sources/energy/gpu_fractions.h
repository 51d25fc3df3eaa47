/* Divides a GPU's energy among the jobs on it. */
#pragma once

#include "model/gpu.h"

struct gpu_part {
    struct tracked_job *job;
    double part; /* the job's fraction of the card's energy; together at most 1 */
    bool whole;  /* the card is this job's alone, so nothing was split */
};

/* Returns a new array of struct gpu_part for the card at this place in the reading. A job has one
 * entry for each of the card's devices that it holds or uses. See split_new for one_job. */
GArray *gpu_fractions(const struct gpu_reading *reading, unsigned place, const GPtrArray *jobs,
                      bool one_job);
