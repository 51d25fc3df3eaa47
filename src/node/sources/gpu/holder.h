/* Describes one job to the GPU mapping, and remembers which devices the job has used. */
#pragma once

#include "scheduler/description.h"

/* The GPU numberings that have been ruled out for one scheduler on this node. It starts as
 * zeros. */
struct numbering_memory {
    unsigned refuted; /* a bit for each numbering */
};

struct gpu_holder {
    struct job *job;
    struct job_description *description; /* the mapping adds to its used devices */
    /* NULL where the numbering is certain, because a setting or the kernel gives it. */
    struct numbering_memory *memory;
    bool seen_by_reading; /* it predates the reading, so use in the reading can be its own */
    /* It has no process left, so the scheduler may have given its devices to the next job. */
    bool emptied;

    /* The mapping sets these. */
    bool renumbered;     /* its numbering rests only on its own use or variables */
    const char *missing; /* the name in a claim that matches no single device, or NULL */
};

/* Adds a device to those that the job has used. */
void holder_note_use(struct job_description *description, const struct gpu *gpu);

/* Whether the job can open this device only if it holds it. */
bool holder_is_constrained(const struct gpu_holder *holder, const struct gpu_reading *reading,
                           const struct gpu *gpu);

/* A new array of the reading's devices that the job has used. */
GPtrArray *holder_used(const struct gpu_holder *holder, const struct gpu_reading *reading);

/* True if nothing lists the job's GPUs, but device constraints that we cannot read confine it to
 * them. Then it holds the devices that it uses. */
static inline bool holder_holds_by_use(const struct gpu_holder *holder)
{
    return holder->description->holding == HOLDING_BY_USE &&
           holder->description->evidence < EVIDENCE_COMPLETE;
}
