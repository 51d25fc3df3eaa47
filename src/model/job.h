/* A running job as one node sees it: its identity, its metrics and its GPUs. */
#pragma once

#include <stdint.h>

#include "model/gpu.h"

enum job_metric {
    JOB_CPUS,
    JOB_GPUS,
    JOB_CPU_SECONDS,
    JOB_CPU_USER,
    JOB_CPU_SYSTEM,
    JOB_CPU_BUSY, /* CPUs kept busy between the last two periodic samples */
    JOB_CPU_THROTTLED,
    JOB_MEMORY_USED,
    JOB_MEMORY_CACHE,
    JOB_MEMORY_CHARGED_PEAK,
    JOB_MEMORY_PEAK_MOST, /* see node/cgroup/memory_bound.h */
    JOB_MEMORY_LIMIT,     /* INFINITY if it has none */
    JOB_SWAP_USED,
    JOB_OOM_KILLS,
    JOB_TASKS,
    JOB_DISK_READ,
    JOB_DISK_WRITTEN,
    JOB_PRESSURE_CPU,
    JOB_PRESSURE_MEMORY,
    JOB_PRESSURE_IO,

    /* Those from here on do not come from the cgroup, and count from the program's start. */
    JOB_IO_READ, /* by its processes, from any file system, pipe or socket */
    JOB_IO_WRITTEN,
    JOB_ENERGY_CPU, /* in the order of enum energy_source */
    JOB_ENERGY_GPU,
    JOB_ENERGY_NODE,      /* includes the other two */
    JOB_ENERGY_ESTIMATED, /* 1 if any of it was split or integrated */
    JOB_METRIC_COUNT,

    JOB_CGROUP_METRIC_COUNT = JOB_IO_READ
};
extern const struct metric job_metrics[JOB_METRIC_COUNT];
extern const struct metric job_info_metric, gpu_info_metric;

enum job_gpu_metric {
    JOB_GPU_SHARE, /* unknown unless it is held */
    JOB_GPU_UTILIZATION,
    JOB_GPU_MEMORY_USED,
    JOB_GPU_TRESPASS,
    JOB_GPU_METRIC_COUNT
};
extern const struct metric job_gpu_metrics[JOB_GPU_METRIC_COUNT];

enum gpu_kind { GPU_KIND_PHYSICAL, GPU_KIND_MIG, GPU_KIND_MPS, GPU_KIND_SHARD };
const char *gpu_kind_name(enum gpu_kind kind);

enum held { HELD_UNKNOWN, HELD_NO, HELD_YES };

/* A GPU that a job holds, uses, or both. */
struct job_gpu {
    /* Points into the snapshot's GPU reading. NULL for a GPU that the scheduler allocated and the
     * driver does not list; claim then has the scheduler's name for it. */
    const struct gpu *gpu;
    char claim[GPU_TEXT_SIZE];
    enum held held;
    enum gpu_kind kind;
    unsigned processes; /* of this job, on this GPU */
    double values[JOB_GPU_METRIC_COUNT];
};

/* Who a job is. Texts are clean UTF-8, or NULL if unknown; numbers are UNKNOWN if unknown. */
struct job_identity {
    char *id;         /* as in the cgroup's name */
    char *array_id;   /* "1010" of Slurm's 1010_1, "42" of LSF's 42[2] */
    char *alias;      /* another id that the scheduler's commands take: Slurm's SLUID */
    char *het_job_id; /* "1009" of a heterogeneous job's component 1009+1 */
    char *user, *account, *queue, *name, *cluster;
    double array_index, het_job_offset, uid;
    double array_size; /* how many elements were submitted */
    double restarts;   /* how often it was requeued */
    double nodes;      /* in the whole job */
    double start;      /* on this node, in Unix seconds */
    double time_limit;
    /* How the request was worded, which advice must follow; each is unknown if it was not said. */
    double tasks, cpus_per_task, cpus_per_gpu, memory_per_cpu;
    /* How many hardware threads the job has on each of its cores, and how many one requested CPU
     * gives it. Set only if the scheduler allocates partial cores, or counts cores as CPUs. */
    double threads_per_core, threads_per_cpu;
};

struct job {
    const char *scheduler;
    struct job_identity identity;
    char *cgroup;   /* its path below the mount point, with no leading slash */
    bool described; /* its processes have been inspected at least once */
    double values[JOB_METRIC_COUNT];
    double memory_requested; /* according to the scheduler, for a job whose cgroup has no limit */
    GArray *gpus;            /* of struct job_gpu */
    /* The list of GPUs is valid for the whole run, so a GPU that has left the list was a wrong
     * guess. */
    bool gpus_for_whole_run;
    bool gpus_confirmed; /* which GPUs it holds does not rest on anything that its owner can set */

    /* Prometheus labels, cached here by the exporter; job_changed drops them. */
    GString *labels, *info_labels;
};

void job_identity_init(struct job_identity *identity);
void job_identity_clear(struct job_identity *identity);

/* Copies the known fields of from. Without overwrite, it fills only those unknown in into. */
void job_identity_merge(struct job_identity *into, const struct job_identity *from, bool overwrite);

void job_init(struct job *job, const char *scheduler);
void job_clear(struct job *job);
void job_changed(struct job *job);

/* Orders by scheduler and then by id, with numbers by their value. */
int job_compare(const struct job *a, const struct job *b);
