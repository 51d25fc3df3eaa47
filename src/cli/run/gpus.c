#include "cli/run/gpus.h"

#include <string.h>

#include "node/sources/gpu/claims.h"
#include "node/sources/gpu/mapping.h"
#include "util/number.h"

static struct gpu_placement place(int pid, void *data)
{
    struct run_gpus *self = data;
    char name[PROCESS_FILE_SIZE];
    bool found = process_read(pid, "comm", name);
    bool ours = self->own_job ? own_job_has(self->own_job, pid) : tree_has(self->tree, pid);
    self->unplaced |= !found && !ours;
    return (struct gpu_placement){ found || ours, ours ? self->job : NULL,
                                   found && strcmp(name, "nvidia-cuda-mps\n") == 0 };
}

/* Under device constraints the driver lists only the job's GPUs, so the node's GPU numbers do not
 * apply. But if the job was allocated as many GPUs as it can see, it holds exactly those. */
static void take_visible(struct job_description *description, const struct gpu_reading *reading)
{
    unsigned devices[GPU_VENDOR_COUNT] = { 0 }, claims[GPU_VENDOR_COUNT] = { 0 };
    for (unsigned i = 0; i < description->claims->len; i++)
        claims[claim_vendor(&g_array_index(description->claims, struct gpu_claim, i), reading)]++;
    struct gpu **gpus = (struct gpu **)reading->gpus->pdata;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        devices[gpus[i]->vendor] += !gpus[i]->mig_enabled;
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        if (devices[gpus[i]->vendor] > claims[gpus[i]->vendor])
            continue;
        description->rules.constrained = true;
        holder_note_use(description, gpus[i]);
    }
}

void run_gpus_map(struct run_gpus *self, const struct gpu_reading *reading)
{
    struct job_description outside_jobs;
    job_description_init(&outside_jobs);
    struct gpu_holder holder = { .job = self->job,
                                 .description = &outside_jobs,
                                 .seen_by_reading = true };
    struct numbering_memory memory = { 0 };
    if (self->own_job) {
        holder.description = &self->own_job->description;
        bool guessed = self->own_job->site->numbering == NUMBERING_AUTO &&
                       holder.description->evidence != EVIDENCE_DEVICE_ALLOWLIST;
        holder.memory = guessed ? &memory : NULL;
        take_visible(holder.description, reading);
    }
    gpu_map(reading, &holder, 1, place, self);
    job_description_clear(&outside_jobs);
}

static void note_presence(struct run_gpus *self, const struct gpu *gpu, double elapsed)
{
    double *seconds = g_hash_table_lookup(self->present, gpu->label);
    if (!seconds)
        g_hash_table_insert(self->present, g_strdup(gpu->label), seconds = g_new0(double, 1));
    *seconds += elapsed;
}

void run_gpus_sample(struct run_gpus *self, double elapsed)
{
    const GArray *entries = self->job->gpus;
    for (unsigned i = 0; i < entries->len; i++)
        if (g_array_index(entries, struct job_gpu, i).gpu)
            note_presence(self, g_array_index(entries, struct job_gpu, i).gpu, elapsed);
}

void run_gpus_complete(const struct run_gpus *self, const struct gpu_reading *reading,
                       struct job_usage *usage)
{
    if (self->own_job)
        return;
    bool unsure = self->unplaced || reading->presence == GPUS_UNKNOWN;
    double cards = unsure ? UNKNOWN : 0;
    ITEMS_FOREACH (gpu, &usage->gpus) {
        const double *present = g_hash_table_lookup(self->present, gpu->labels[GPU_LABEL]);
        if (present)
            gpu->values[JOB_GPU_MEASURED] += usage->values[JOB_USAGE_WATCHED] - *present;
        cards = add_known(cards, gpu->values[JOB_GPU_FRACTION]);
    }
    usage->values[JOB_GPUS] = cards;
}
