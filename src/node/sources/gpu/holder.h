/* One job, as the GPU mapping is given it. */
#pragma once

#include "scheduler/description.h"

/* What the node has shown of one scheduler's numbers. It starts as zeros. */
struct numbering_memory {
    unsigned refuted; /* a bit for each numbering */
};

struct gpu_holder {
    struct job *job;
    struct job_description *description; /* the mapping adds to what it has used */
    /* NULL where the numbers are no guess: a setting or the kernel says what they mean. */
    struct numbering_memory *memory;
    bool seen_by_reading; /* it was there before the reading, so the reading's use can be its own */
    /* It has no process left, so the scheduler may have given its devices to the next job. */
    bool emptied;

    /* The mapping sets these. */
    bool renumbered;     /* only its own use or variables speak for the numbering that it got */
    const char *missing; /* the name in a claim that matches no one device, or NULL */
};

/* Adds a device to those that the job has been on. */
void holder_note_use(struct job_description *description, const struct gpu *gpu);

/* Whether the job can open this device only if it holds it. */
bool holder_is_constrained(const struct gpu_holder *holder, const struct gpu *gpu);

/* A new array of the reading's devices that the job has been on. */
GPtrArray *holder_used(const struct gpu_holder *holder, const struct gpu_reading *reading);

/* Nobody says what it holds, and it is fenced in where we cannot look. */
static inline bool holder_holds_by_use(const struct gpu_holder *holder)
{
    return holder->description->holding == HOLDING_BY_USE &&
           holder->description->evidence < EVIDENCE_COMPLETE;
}
