#include "node/sources/gpu/jobs.h"

#include <string.h>

#include "node/jobs/scheduler_query.h"
#include "node/jobs/state.h"
#include "node/sources/gpu/mapping.h"
#include "util/log.h"
#include "util/number.h"

struct location {
    GPtrArray *cgroups;
    bool mps_server;
};

struct job_gpus {
    struct tracker *tracker;
    GHashTable *locations; /* of the reading's processes, by pid */
    GHashTable *memories;  /* a struct numbering_memory for each scheduler */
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

struct job_gpus *job_gpus_new(struct tracker *tracker)
{
    struct job_gpus *self = g_new(struct job_gpus, 1);
    *self = (struct job_gpus){ tracker, g_hash_table_new_full(NULL, NULL, NULL, location_free),
                               g_hash_table_new_full(NULL, NULL, NULL, g_free) };
    return self;
}

void job_gpus_free(struct job_gpus *self)
{
    g_hash_table_unref(self->locations);
    g_hash_table_unref(self->memories);
    g_free(self);
}

void job_gpus_locate(struct job_gpus *self)
{
    const struct tracker *tracker = self->tracker;
    g_hash_table_remove_all(self->locations);
    for (unsigned g = 0; g < tracker->gpus->gpus->len; g++) {
        const struct gpu *gpu = tracker->gpus->gpus->pdata[g];
        for (unsigned i = 0; gpu->processes && i < gpu->processes->len; i++)
            locate(tracker, g_array_index(gpu->processes, struct gpu_process, i).pid,
                   self->locations);
    }
}

static struct gpu_placement place(int pid, void *data)
{
    const struct job_gpus *self = data;
    const struct location *location = g_hash_table_lookup(self->locations, GINT_TO_POINTER(pid));
    struct gpu_placement placement = { location != NULL, NULL, location && location->mps_server };
    for (unsigned i = 0; location && !placement.job && i < location->cgroups->len; i++) {
        struct tracked_job *tracked = tracker_find(self->tracker, location->cgroups->pdata[i]);
        if (tracked && tracked->running)
            placement.job = &tracked->job;
    }
    return placement;
}

/* Without device constraints, one job's use proves nothing about the others' numbering. So suggest
 * the setting to the admin instead. */
static void suggest_numbering(const struct job *job)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *held = &g_array_index(job->gpus, struct job_gpu, i);
        double number = parse_count(held->claim);
        if (!held->processes || gpu_is_instance(held->gpu) ||
            held->gpu->index == held->gpu->minor ||
            (number != held->gpu->index && number != held->gpu->minor))
            continue;
        const char *numbering = number == held->gpu->index ? "index" : "minor";
        log_once("gpu-numbering",
                 "%s job %s was given GPU %s and uses the one whose %s is %s; if that is so for "
                 "every job, set --gpu-numbering %s",
                 job->scheduler, job->identity.id ?: job->cgroup, held->claim, numbering,
                 held->claim, numbering);
    }
}

/* Warns of a claim that matches no device, or returns true if a new reading may yet bring it. */
static bool report_missing(struct tracked_job *tracked, const char *claim)
{
    const struct tracker *tracker = tracked->tracker;
    const struct job *job = &tracked->job;
    if (tracker->gpus->presence == GPUS_UNKNOWN || tracked->warned_of_gpu)
        return false;
    if (tracker->gpus->presence == GPUS_NONE) {
        log_once("gpus-unseen", "jobs hold GPUs, but no driver lists any; install the NVIDIA "
                                "driver or set --nvidia-smi");
        return false;
    }
    if (tracked->claimed_after_reading == tracker->gpu_readings && !tracker->settled)
        return true;
    log_warning("%s job %s holds GPU \"%s\", which matches no device of this node, or several",
                job->scheduler, job->identity.id ?: job->cgroup, claim);
    tracked->warned_of_gpu = true;
    return false;
}

static struct numbering_memory *memory_for(struct job_gpus *self, const struct tracked_job *tracked)
{
    if (self->tracker->site->numbering != NUMBERING_AUTO ||
        tracked->description.evidence == EVIDENCE_DEVICE_ALLOWLIST)
        return NULL;
    if (!g_hash_table_contains(self->memories, tracked->scheduler))
        g_hash_table_insert(self->memories, (void *)tracked->scheduler,
                            g_new0(struct numbering_memory, 1));
    return g_hash_table_lookup(self->memories, tracked->scheduler);
}

bool job_gpus_map(struct job_gpus *self)
{
    struct tracker *tracker = self->tracker;
    g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct gpu_holder));
    TRACKER_FOREACH (tracker, tracked) {
        const struct gpu_holder holder = {
            .job = &tracked->job,
            .description = &tracked->description,
            .memory = memory_for(self, tracked),
            .seen_by_reading = tracked->found_after_reading < tracker->gpu_readings,
            .emptied = known(tracked->empty_since),
        };
        g_array_set_size(tracked->job.gpus, 0);
        tracked->job.gpus_for_whole_run = false;
        if (tracked->running)
            g_array_append_val(holders, holder);
    }
    gpu_map(tracker->gpus, (void *)holders->data, holders->len, place, self);
    bool wants_reading = false;
    for (unsigned h = 0; h < holders->len; h++) {
        const struct gpu_holder *holder = &g_array_index(holders, struct gpu_holder, h);
        struct tracked_job *tracked = (struct tracked_job *)holder->job;
        if (holder->renumbered && holder->description->named->len == 0)
            suggest_numbering(holder->job);
        if (holder->missing)
            wants_reading |= report_missing(tracked, holder->missing);
        if (holder->job->gpus->len > 0)
            scheduler_query_consider(tracked);
    }
    return wants_reading;
}
