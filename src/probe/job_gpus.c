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

bool job_gpus_map(struct tracker *tracker, GHashTable *locations)
{
    g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct gpu_holder));
    TRACKER_FOREACH (tracker, tracked) {
        const struct gpu_holder holder = {
            .job = &tracked->job,
            .claims = tracked->description.claims,
            .claims_complete = tracked->description.evidence >= EVIDENCE_COMPLETE,
            .seen_by_reading = tracked->found_after_reading < tracker->gpu_readings,
        };
        g_array_set_size(tracked->job.gpus, 0);
        if (tracked->running)
            g_array_append_val(holders, holder);
    }
    struct search search = { tracker, locations };
    gpu_map(tracker->gpus, (const void *)holders->data, holders->len, place, &search);
    bool wants_reading = false;
    TRACKER_FOREACH (tracker, tracked)
        wants_reading |= check_job(tracked);
    return wants_reading;
}
