#include "cli/run/gpus.h"

#include <string.h>

#include "node/sources/gpu/mapping.h"
#include "node/sources/gpu/monitor.h"
#include "util/clock.h"
#include "util/number.h"

/* A start of nvidia-smi costs a hundred times as much as a reading from NVML. */
#define NVML_SECONDS 1
#define SMI_SECONDS 10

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
    if (reading->gpus->len == 0 || gpu_count_devices(reading) > description->claims->len)
        return;
    description->rules.constrained = true;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        holder_note_use(description, reading->gpus->pdata[i]);
}

static void on_reading(void *data)
{
    struct run_gpus *self = data;
    const struct gpu_reading *reading = gpu_monitor_reading(self->monitor);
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
    energy_take_gpus(self->energy, reading, self->ask_again);
    if (self->ask_again)
        gpu_monitor_request(self->monitor);
    self->ask_again = false;
}

void run_gpus_start(struct run_gpus *self, struct event_base *base, struct workers *workers,
                    root *node, const struct options *options)
{
    self->present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->monitor = gpu_monitor_new(base, workers, node, options, on_reading, self);
    self->asked_at = clock_steady();
    gpu_monitor_request(self->monitor);
}

static void note_presence(struct run_gpus *self, const struct gpu *gpu, double elapsed)
{
    double *seconds = g_hash_table_lookup(self->present, gpu->label);
    if (!seconds)
        g_hash_table_insert(self->present, g_strdup(gpu->label), seconds = g_new0(double, 1));
    *seconds += elapsed;
}

void run_gpus_sample(struct run_gpus *self, double elapsed, bool last)
{
    const GArray *entries = self->job->gpus;
    for (unsigned i = 0; i < entries->len; i++)
        if (g_array_index(entries, struct job_gpu, i).gpu)
            note_presence(self, g_array_index(entries, struct job_gpu, i).gpu, elapsed);
    bool by_smi = strcmp(gpu_monitor_reading(self->monitor)->backend, "nvidia-smi") == 0;
    double due = self->asked_at + (by_smi ? SMI_SECONDS : NVML_SECONDS);
    if (last ? entries->len == 0 : clock_steady() < due)
        return;
    self->asked_at = clock_steady();
    self->awaits_last = last;
    self->ask_again = last && gpu_monitor_busy(self->monitor);
    gpu_monitor_request(self->monitor);
}

bool run_gpus_busy(const struct run_gpus *self)
{
    bool concerns_us =
        self->awaits_last || (self->own_job && self->own_job->description.claims->len > 0);
    return concerns_us && gpu_monitor_busy(self->monitor);
}

void run_gpus_complete(const struct run_gpus *self, struct job_usage *usage)
{
    if (self->own_job)
        return;
    bool unsure = self->unplaced || gpu_monitor_reading(self->monitor)->presence == GPUS_UNKNOWN;
    double cards = unsure ? UNKNOWN : 0;
    for (unsigned i = 0; i < usage->gpus->len; i++) {
        struct job_usage_gpu *gpu = &g_array_index(usage->gpus, struct job_usage_gpu, i);
        const double *present = g_hash_table_lookup(self->present, gpu->label);
        if (present)
            gpu->values[JOB_USAGE_GPU_MEASURED] += usage->values[JOB_USAGE_WATCHED] - *present;
        cards = add_known(cards, gpu->values[JOB_USAGE_GPU_FRACTION]);
    }
    usage->values[JOB_USAGE_GPUS] = cards;
}
