#include "agent/origin.h"

#include <string.h>

#include "model/job_usage/accumulate.h"

struct message_origin *origin_name_usage(struct job_usage *usage, const struct tracked_job *tracked,
                                         uint64_t cgroup_key)
{
    const double *counted_before = tracked->reader.origins;
    usage->key = counted_before ? (cgroup_key ^ usage->session) | 1 : cgroup_key;
    if (!counted_before)
        return NULL;
    /* The hub expects the counters as a job usage holds them, so an accumulator converts them. */
    struct job before = tracked->job;
    set_unknown(before.values, JOB_METRIC_COUNT);
    memcpy(before.values, counted_before, JOB_CGROUP_METRIC_COUNT * sizeof *counted_before);
    struct accumulator accumulator;
    accumulator_begin(&accumulator, &(struct accumulator_sample){ .job = &before });
    struct message_origin *origin = g_new(struct message_origin, 1);
    *origin =
        (struct message_origin){ .cgroup = cgroup_key, .key = usage->key, .earliest = UNKNOWN };
    memcpy(origin->values, accumulator.usage->values, sizeof origin->values);
    accumulator_clear(&accumulator);
    return origin;
}
