/* Picks the numbering under which a job's claims agree best with what the node shows. */
#pragma once

#include "node/sources/gpu/holder.h"

/* A device that a job holds, or a fraction of one. */
struct holding {
    const struct gpu *gpu;         /* NULL if no device matches, or if it is in doubt which */
    const struct gpu_claim *claim; /* NULL if only the job's use shows it */
    double covered;                /* of the device: less than 1 for one of its compute instances */
    enum gpu_kind kind;
};

static inline struct holding *holding_at(const GArray *holdings, unsigned i)
{
    return &g_array_index(holdings, struct holding, i);
}

/* The observed evidence about one job's GPUs. */
struct sightings {
    const struct gpu_reading *reading;
    struct gpu_holder *holder;
    GPtrArray *used;   /* the devices that it has used */
    GPtrArray *proved; /* those of them that it could not have opened without holding them */
    GHashTable *taken; /* the devices that any job of its scheduler has proved to hold */
};

/* Whether the holding is of this device or of the card that contains it. */
bool holding_covers(const struct holding *holding, const struct gpu *gpu);
bool holdings_cover(const GArray *holdings, const struct gpu *gpu);

/* Whether another job has proved to hold a device that this holding would make the job's alone. */
bool holding_is_disproved(const struct holding *holding, const struct sightings *seen);

/* Notes in the holder's memory which numberings this job refutes. */
void numbering_learn(const struct sightings *seen);

/* Returns a new array with a struct holding for each claim, and sets holder->renumbered. */
GArray *numbering_choose(const struct sightings *seen);
