#include "agent/origin.h"

#include <string.h>

#include "model/job_usage/accumulate.h"

struct message_origin *origin_name_part(struct part *part, const struct tracked_job *tracked,
                                        uint64_t cgroup_key)
{
    const double *counted_before = tracked->reader.origins;
    part->key = counted_before ? (cgroup_key ^ part->watch) | 1 : cgroup_key;
    if (!counted_before)
        return NULL;
    /* The hub knows counters by their names in a part, which folding gives them. */
    struct job before = tracked->job;
    set_unknown(before.values, JOB_METRIC_COUNT);
    memcpy(before.values, counted_before, JOB_CGROUP_METRIC_COUNT * sizeof *counted_before);
    struct fold fold;
    fold_begin(&fold, &(struct fold_sample){ .job = &before });
    struct message_origin *origin = g_new(struct message_origin, 1);
    *origin =
        (struct message_origin){ .cgroup = cgroup_key, .key = part->key, .earliest = UNKNOWN };
    memcpy(origin->values, fold.part->values, sizeof origin->values);
    fold_clear(&fold);
    return origin;
}
