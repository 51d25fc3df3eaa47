#include "node/jobs/gpu_doubts.h"

#include "node/jobs/state.h"

static bool claims_every_gpu(const struct tracked_job *tracked)
{
    const GArray *claims = tracked->description.claims;
    for (unsigned i = 0; i < claims->len; i++)
        if (g_array_index(claims, struct gpu_claim, i).kind > GPU_KIND_MIG)
            return false;
    const struct gpu_reading *reading = tracked->tracker->gpus;
    return claims->len ? claims->len == gpu_count_devices(reading) : reading->presence == GPUS_NONE;
}

bool gpus_may_be_missing(const struct tracked_job *tracked)
{
    const struct job_description *description = &tracked->description;
    return description->evidence < EVIDENCE_COMPLETE && description->holding == HOLDING_UNKNOWN &&
           !claims_every_gpu(tracked);
}

static bool shares_or_strays(const struct job *job)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->gpus, struct job_gpu, i);
        if (entry->held != HELD_YES ||
            (entry->kind != GPU_KIND_MIG && entry->values[JOB_GPU_SHARE] < 1))
            return true;
    }
    return false;
}

static bool holds_every_gpu(const struct tracked_job *tracked)
{
    unsigned whole = 0;
    for (unsigned i = 0; i < tracked->job.gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(tracked->job.gpus, struct job_gpu, i);
        whole += entry->gpu && entry->values[JOB_GPU_SHARE] >= 1;
    }
    return whole > 0 && whole == gpu_count_devices(tracked->tracker->gpus);
}

bool gpus_are_in_doubt(const struct tracked_job *tracked)
{
    const struct job_description *description = &tracked->description;
    if (description->evidence >= EVIDENCE_DEVICE_ALLOWLIST ||
        description->holding != HOLDING_UNKNOWN)
        return false;
    if (!description->rules.always_asked)
        return gpus_may_be_missing(tracked) || shares_or_strays(&tracked->job);
    if (tracked->tracker->gpus->presence == GPUS_NONE)
        return description->claims->len > 0;
    /* A job that has the node and all its GPUs can neither hide one nor take another job's. */
    return tracked->tracker->running > 1 || !holds_every_gpu(tracked);
}
