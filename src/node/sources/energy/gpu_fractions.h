/* Whose a card's energy is. */
#pragma once

#include "model/gpu.h"

struct gpu_part {
    struct tracked_job *job;
    double part; /* of the card's energy; all parts together are at most 1 */
    bool whole;  /* the card is this job's alone, so nothing was split */
};

/* A new array of the parts of the card at this place in the reading. A job has one for each of the
 * card's devices that it holds or uses. */
GArray *gpu_fractions(const struct gpu_reading *reading, unsigned place, const GPtrArray *jobs);
