#include "model/job.h"

#include <string.h>

#include "util/number.h"

#define PRESSURE(resource)                                                                         \
    resource "_pressure_seconds", "job_pressure_seconds_total", "resource=\"" resource "\"",       \
        METRIC_COUNTER, UNIT_SECONDS
#define ENERGY(source)                                                                             \
    source "_energy_joules", "job_energy_joules_total", "source=\"" source "\"", METRIC_COUNTER,   \
        UNIT_JOULES

const struct metric job_metrics[JOB_METRIC_COUNT] = {
    [JOB_CPUS] = { "cpus", "job_cpus", .unit = UNIT_FRACTION, .column = "CPUS",
                   .help = "CPUs (hardware threads) that the job holds on this node." },
    [JOB_GPUS] = { "gpus", "job_gpus", .unit = UNIT_FRACTION, .column = "GPUS",
                   .help =
                       "Cards that the job holds on this node; a part counts as its fraction." },
    [JOB_CPU_SECONDS] = { "cpu_seconds", .kind = METRIC_COUNTER, .unit = UNIT_SECONDS,
                          .column = "CPU-TIME", .help = "CPU time that the job has used." },
    [JOB_CPU_USER] = { "cpu_user_seconds", "job_cpu_seconds_total", "mode=\"user\"", METRIC_COUNTER,
                       UNIT_SECONDS, .help = "CPU time that the job has used." },
    [JOB_CPU_SYSTEM] = { "cpu_system_seconds", "job_cpu_seconds_total", "mode=\"system\"",
                         METRIC_COUNTER, UNIT_SECONDS },
    [JOB_CPU_BUSY] = { "cpus_busy", .unit = UNIT_FRACTION, .column = "BUSY",
                       .help = "CPUs that the job kept busy in the last interval." },
    [JOB_CPU_THROTTLED] = { "cpu_throttled_seconds", "job_cpu_throttled_seconds_total",
                            .kind = METRIC_COUNTER, .unit = UNIT_SECONDS,
                            .help = "Time for which the job's CPU quota held it back." },
    [JOB_MEMORY_USED] = { "memory_used_bytes", "job_memory_used_bytes", .unit = UNIT_BYTES,
                          .column = "MEMORY",
                          .help = "Memory that the job needs: all but droppable page cache." },
    [JOB_MEMORY_CACHE] = { "memory_cache_bytes", "job_memory_cache_bytes", .unit = UNIT_BYTES,
                           .help = "Droppable page cache charged to the job." },
    [JOB_MEMORY_CHARGED_PEAK] = { "memory_charged_peak_bytes", "job_memory_charged_peak_bytes",
                                  .unit = UNIT_BYTES, .column = "PEAK",
                                  .help = "The kernel's peak for the job, page cache included." },
    [JOB_MEMORY_PEAK_MOST] = { "memory_peak_most_bytes", .unit = UNIT_BYTES,
                               .help = "The most that the job may have needed at any moment." },
    [JOB_MEMORY_LIMIT] = { "memory_limit_bytes", "job_memory_limit_bytes", .unit = UNIT_BYTES,
                           .column = "LIMIT", .help = "The job's memory limit, if it has one." },
    [JOB_SWAP_USED] = { "swap_used_bytes", "job_swap_used_bytes", .unit = UNIT_BYTES,
                        .help = "Swap space that the job uses." },
    [JOB_OOM_KILLS] = { "oom_kills", "job_oom_kills_total", .kind = METRIC_COUNTER,
                        .help = "Processes of the job killed for lack of memory." },
    [JOB_TASKS] = { "tasks", "job_tasks", .column = "TASKS", .help = "Threads in the job." },
    [JOB_DISK_READ] = { "disk_read_bytes", "job_disk_bytes_total", "direction=\"read\"",
                        METRIC_COUNTER, UNIT_BYTES,
                        .help = "Bytes that the job has moved on local disks." },
    [JOB_DISK_WRITTEN] = { "disk_written_bytes", "job_disk_bytes_total", "direction=\"write\"",
                           METRIC_COUNTER, UNIT_BYTES },
    [JOB_PRESSURE_CPU] = { PRESSURE("cpu"),
                           .help = "Time in which some task of the job waited for the resource." },
    [JOB_PRESSURE_MEMORY] = { PRESSURE("memory") },
    [JOB_PRESSURE_IO] = { PRESSURE("io") },
    [JOB_IO_READ] = { "io_read_bytes", "job_io_bytes_total", "direction=\"read\"", METRIC_COUNTER,
                      UNIT_BYTES,
                      .help = "Bytes in the job's read and write calls, on any file system." },
    [JOB_IO_WRITTEN] = { "io_written_bytes", "job_io_bytes_total", "direction=\"write\"",
                         METRIC_COUNTER, UNIT_BYTES },
    [JOB_ENERGY_CPU] = { ENERGY("rapl"),
                         .help = "The job's part of the energy; node includes rapl and gpu." },
    [JOB_ENERGY_GPU] = { ENERGY("gpu") },
    [JOB_ENERGY_NODE] = { ENERGY("node") },
    [JOB_ENERGY_ESTIMATED] = { "energy_estimated", "job_energy_estimated",
                               .help = "1 if any of the job's energy was split or integrated." },
};

const struct metric job_info_metric = {
    .name = "job_info", .help = "Always 1; the labels say whose job it is and what it is called."
};

const struct metric gpu_info_metric = {
    .name = "gpu_info", .help = "Always 1; the labels give the model and a MIG instance's profile."
};

const struct metric job_gpu_metrics[JOB_GPU_METRIC_COUNT] = {
    [JOB_GPU_SHARE] = { "share", "job_gpu_share", .unit = UNIT_FRACTION,
                        .help = "Part of the GPU or MIG instance that the job holds." },
    [JOB_GPU_UTILIZATION] = { "utilization", "job_gpu_utilization_ratio", .unit = UNIT_RATIO,
                              .column = "GPU",
                              .help = "Part of the last interval in which the job's kernels ran." },
    [JOB_GPU_MEMORY_USED] = { "memory_used_bytes", "job_gpu_memory_used_bytes", .unit = UNIT_BYTES,
                              .column = "GPU-MEM", .help = "GPU memory of the job's processes." },
    [JOB_GPU_TRESPASS] = { "trespass", "job_gpu_trespass",
                           .help = "1 if the job uses a GPU that it surely does not hold." },
};

static const size_t texts[] = {
    offsetof(struct job_identity, id),         offsetof(struct job_identity, array_id),
    offsetof(struct job_identity, user),       offsetof(struct job_identity, account),
    offsetof(struct job_identity, queue),      offsetof(struct job_identity, name),
    offsetof(struct job_identity, cluster),    offsetof(struct job_identity, alias),
    offsetof(struct job_identity, het_job_id),
};

static const size_t numbers[] = {
    offsetof(struct job_identity, array_index),     offsetof(struct job_identity, uid),
    offsetof(struct job_identity, restarts),        offsetof(struct job_identity, nodes),
    offsetof(struct job_identity, start),           offsetof(struct job_identity, time_limit),
    offsetof(struct job_identity, tasks),           offsetof(struct job_identity, cpus_per_task),
    offsetof(struct job_identity, memory_per_cpu),  offsetof(struct job_identity, array_size),
    offsetof(struct job_identity, cpus_per_gpu),    offsetof(struct job_identity, threads_per_core),
    offsetof(struct job_identity, threads_per_cpu), offsetof(struct job_identity, het_job_offset),
};

const char *gpu_kind_name(enum gpu_kind kind)
{
    static const char *const names[] = { "physical", "mig", "mps", "shard" };
    return names[kind];
}

void job_identity_init(struct job_identity *identity)
{
    *identity = (struct job_identity){ 0 };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        G_STRUCT_MEMBER(double, identity, numbers[i]) = UNKNOWN;
}

void job_identity_clear(struct job_identity *identity)
{
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(G_STRUCT_MEMBER(char *, identity, texts[i]));
    job_identity_init(identity);
}

void job_identity_merge(struct job_identity *into, const struct job_identity *from, bool overwrite)
{
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        char **own = &G_STRUCT_MEMBER(char *, into, texts[i]);
        const char *given = G_STRUCT_MEMBER(char *, from, texts[i]);
        if (given && (overwrite || !*own)) {
            g_free(*own);
            *own = g_strdup(given);
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        double *own = &G_STRUCT_MEMBER(double, into, numbers[i]);
        double given = G_STRUCT_MEMBER(double, from, numbers[i]);
        if (!isnan(given) && (overwrite || isnan(*own)))
            *own = given;
    }
}

void job_init(struct job *job, const char *scheduler)
{
    *job = (struct job){ .scheduler = scheduler,
                         .memory_requested = UNKNOWN,
                         .gpus = g_array_new(FALSE, TRUE, sizeof(struct job_gpu)) };
    job_identity_init(&job->identity);
    set_unknown(job->values, JOB_METRIC_COUNT);
}

void job_changed(struct job *job)
{
    if (job->labels)
        g_string_free(g_steal_pointer(&job->labels), TRUE);
    if (job->info_labels)
        g_string_free(g_steal_pointer(&job->info_labels), TRUE);
}

void job_clear(struct job *job)
{
    job_changed(job);
    job_identity_clear(&job->identity);
    g_free(job->cgroup);
    g_array_unref(job->gpus);
}

int job_compare(const struct job *a, const struct job *b)
{
    return strcmp(a->scheduler, b->scheduler) ?: strverscmp(a->identity.id, b->identity.id);
}
