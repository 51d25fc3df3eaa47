#include "probe/job_gpus.h"

#include <string.h>

#include "probe/gpu/mapping.h"
#include "util/log.h"
#include "util/number.h"

struct location {
    GPtrArray *cgroups;
    bool mps_server;
};

struct search {
    const struct tracker *tracker;
    GHashTable *locations;
};

static void location_free(void *data)
{
    g_ptr_array_unref(((struct location *)data)->cgroups);
    g_free(data);
}

static void locate(const struct tracker *tracker, int pid, GHashTable *locations)
{
    const root *node = tracker->site->root;
    g_autofree char *cgroups = root_read(node, "proc/%d/cgroup", pid);
    if (!cgroups)
        return;
    g_autofree char *name = root_read(node, "proc/%d/comm", pid);
    struct location *location = g_new(struct location, 1);
    location->cgroups = cgroup_mounts_paths_of(&tracker->mounts, cgroups);
    location->mps_server = g_strcmp0(name, "nvidia-cuda-mps\n") == 0;
    g_hash_table_insert(locations, GINT_TO_POINTER(pid), location);
}

GHashTable *job_gpus_locate(const struct tracker *tracker)
{
    GHashTable *locations = g_hash_table_new_full(NULL, NULL, NULL, location_free);
    for (unsigned g = 0; g < tracker->gpus->gpus->len; g++) {
        const struct gpu *gpu = tracker->gpus->gpus->pdata[g];
        for (unsigned i = 0; gpu->processes && i < gpu->processes->len; i++)
            locate(tracker, g_array_index(gpu->processes, struct gpu_process, i).pid, locations);
    }
    return locations;
}

static struct gpu_placement place(int pid, void *data)
{
    const struct search *search = data;
    const struct location *location = g_hash_table_lookup(search->locations, GINT_TO_POINTER(pid));
    struct gpu_placement placement = { location != NULL, NULL, location && location->mps_server };
    for (unsigned i = 0; location && !placement.job && i < location->cgroups->len; i++) {
        struct tracked_job *tracked = tracker_find(search->tracker, location->cgroups->pdata[i]);
        if (tracked && tracked->running)
            placement.job = &tracked->job;
    }
    return placement;
}

/* A job that leaves its own GPU idle and uses the one that has the same number in the other
 * numbering is the mark of a wrong --gpu-numbering. */
static void check_numbering(const struct job *job, const struct job_gpu *used)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *held = &g_array_index(job->gpus, struct job_gpu, i);
        double number = parse_count(held->claim);
        if (held->held == HELD_YES && held->processes == 0 &&
            (number == used->gpu->index || number == used->gpu->minor))
            log_once("gpu-numbering",
                     "%s job %s holds GPU %s but uses the one whose %s is %s; if that is so for "
                     "every job, set --gpu-numbering %s",
                     job->manager, job->is.id ?: job->cgroup, held->claim,
                     number == used->gpu->index ? "index" : "minor", held->claim,
                     number == used->gpu->index ? "index" : "minor");
    }
}

static bool check_job(struct tracked_job *tracked)
{
    const struct tracker *tracker = tracked->tracker;
    const struct job *job = &tracked->job;
    bool wants_reading = false;
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->gpus, struct job_gpu, i);
        if (entry->held == HELD_NO)
            check_numbering(job, entry);
        if (entry->gpu || tracker->gpus->presence == GPUS_UNKNOWN || tracked->warned_of_gpu)
            continue;
        if (tracker->gpus->presence == GPUS_NONE) {
            log_once("gpus-unseen", "jobs hold GPUs, but no driver lists any; install the NVIDIA "
                                    "driver or set --nvidia-smi");
        } else if (tracked->claimed_after_reading == tracker->gpu_readings && !tracker->settled) {
            wants_reading = true;
        } else {
            log_warning("%s job %s holds GPU \"%s\", which matches no one device of this node",
                        job->manager, job->is.id ?: job->cgroup, entry->claim);
            tracked->warned_of_gpu = true;
        }
    }
    return wants_reading;
}

static bool holds_by_use(const struct job_description *description)
{
    return description->holding == HOLDING_BY_USE && description->evidence < EVIDENCE_COMPLETE;
}

static bool lists_all_processes(const struct gpu_reading *reading)
{
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        if (!gpu->processes && !gpu->mig_enabled)
            return false;
    }
    return reading->presence == GPUS_LISTED;
}

static void map(struct tracker *tracker, GHashTable *locations)
{
    g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct gpu_holder));
    bool all_use_is_seen = lists_all_processes(tracker->gpus);
    TRACKER_FOREACH (tracker, tracked) {
        const struct job_description *description = &tracked->description;
        bool seen = tracked->found_after_reading < tracker->gpu_readings;
        const struct gpu_holder holder = {
            .job = &tracked->job,
            .claims = description->claims,
            .claims_complete = description->evidence >= EVIDENCE_COMPLETE ||
                               description->holding == HOLDING_NOTHING ||
                               (holds_by_use(description) && seen && all_use_is_seen),
            .may_use_any = description->holding == HOLDING_NOTHING || holds_by_use(description),
            .seen_by_reading = seen,
        };
        g_array_set_size(tracked->job.gpus, 0);
        if (tracked->running)
            g_array_append_val(holders, holder);
    }
    struct search search = { tracker, locations };
    gpu_map(tracker->gpus, (const void *)holders->data, holders->len, place, &search);
}

static struct gpu_claim claim_of(const struct gpu *gpu)
{
    if (!gpu_is_instance(gpu) && claim_is_name(gpu->uuid))
        return claim_by_name(gpu->uuid);
    struct gpu_claim claim = claim_by_number(CLAIM_BY_INDEX, gpu->index);
    claim.instance = gpu->instance;
    g_strlcpy(claim.name, gpu->label, sizeof claim.name);
    return claim;
}

/* The claim stays when the process goes: the GPU is the container's until it ends. */
static bool claim_what_is_used(struct tracked_job *tracked)
{
    GArray *claims = tracked->description.claims, *gpus = tracked->job.gpus;
    unsigned before = claims->len;
    for (unsigned i = 0; holds_by_use(&tracked->description) && i < gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(gpus, struct job_gpu, i);
        if (entry->gpu && entry->held != HELD_YES) {
            struct gpu_claim claim = claim_of(entry->gpu);
            claims_add(claims, &claim);
        }
    }
    return claims->len > before;
}

bool job_gpus_map(struct tracker *tracker, GHashTable *locations)
{
    map(tracker, locations);
    bool claimed = false, wants_reading = false;
    TRACKER_FOREACH (tracker, tracked)
        claimed |= claim_what_is_used(tracked);
    if (claimed)
        map(tracker, locations);
    TRACKER_FOREACH (tracker, tracked)
        wants_reading |= check_job(tracked);
    return wants_reading;
}
