/* A job's usage on a node: the totals so far of one of the job's cgroups.
 *
 * A session is one agent's unbroken observation. A restarted agent begins a new session of the same
 * job usage, with its own sums from zero, and the hub joins the sessions. So an agent need not
 * remember anything across a restart.
 *
 * The numbers of the enums here are sent and stored: add at their ends only. */
#pragma once

#include "model/job.h"
#include "model/series.h"
#include "util/number.h"

/* How two values of one field are combined when job usages are joined. */
enum joining {
    JOIN_LATEST,  /* something that the job was given */
    JOIN_SHARE,   /* the same, but it changes as other jobs come and go */
    JOIN_COUNTER, /* a kernel counter, which runs whether or not an agent does */
    JOIN_PEAK,
    JOIN_SUM, /* summed by the agent, over one session */
};

struct job_usage_field {
    const char *name; /* in JSON; NULL for a field that is only used to compute others */
    enum joining joining;
};

enum job_usage_value {
    JOB_USAGE_WATCHED, /* seconds of this session, on a clock that never jumps */
    /* Seconds that the job had run here before this session; 0 if we saw it start. */
    JOB_USAGE_BEFORE,
    JOB_USAGE_CPUS, /* hardware threads */
    JOB_USAGE_GPUS, /* cards, on average; a slice or a share counts as its fraction */
    /* The cgroup's limit, or else the scheduler's; unknown if there is none. */
    JOB_USAGE_MEMORY_LIMIT,
    JOB_USAGE_NODE_CPUS,
    JOB_USAGE_NODE_MEMORY,
    JOB_USAGE_THREADS_PER_CORE,
    JOB_USAGE_CPU_SECONDS,
    JOB_USAGE_CPU_USER,
    JOB_USAGE_CPU_SYSTEM,
    JOB_USAGE_CPU_THROTTLED,
    JOB_USAGE_CPU_PEAK, /* the most CPUs busy in one sampling period */
    JOB_USAGE_MEMORY_NEED_PEAK,
    JOB_USAGE_MEMORY_CACHE_PEAK,
    JOB_USAGE_MEMORY_CHARGED_PEAK,
    JOB_USAGE_SWAP_PEAK,
    JOB_USAGE_OOM_KILLS,
    JOB_USAGE_TASKS_PEAK,
    JOB_USAGE_DISK_READ,
    JOB_USAGE_DISK_WRITTEN,
    JOB_USAGE_IO_READ,
    JOB_USAGE_IO_WRITTEN,
    JOB_USAGE_PRESSURE_CPU,
    JOB_USAGE_PRESSURE_MEMORY,
    JOB_USAGE_PRESSURE_IO,
    JOB_USAGE_ENERGY_CPU,
    JOB_USAGE_ENERGY_GPU,
    JOB_USAGE_ENERGY_NODE,
    JOB_USAGE_ENERGY_ESTIMATED,
    JOB_USAGE_ALONE, /* seconds in which no other job ran on the node */
    JOB_USAGE_MEMORY_PEAK_MOST,
    JOB_USAGE_NODE_GPUS,      /* cards */
    JOB_USAGE_GPUS_CONFIRMED, /* above 0 if the scheduler itself confirmed its GPUs */
    JOB_USAGE_VALUE_COUNT
};
extern const struct job_usage_field job_usage_fields[JOB_USAGE_VALUE_COUNT];

enum job_usage_gpu_value {
    JOB_USAGE_GPU_SHARE,    /* of the device, on average; unknown unless it is held */
    JOB_USAGE_GPU_FRACTION, /* the device's fraction of its card: 3/7 for a 3g MIG instance */
    JOB_USAGE_GPU_MEASURED, /* seconds for which the job's utilization of it was known */
    JOB_USAGE_GPU_BUSY,     /* those seconds, each weighted with that utilization */
    JOB_USAGE_GPU_UTILIZATION_PEAK,
    JOB_USAGE_GPU_MEMORY_PEAK,
    JOB_USAGE_GPU_MEMORY_TOTAL,
    JOB_USAGE_GPU_TRESPASS, /* seconds in which it was used and surely not held */
    JOB_USAGE_GPU_IDLE_FOR, /* seconds for which the utilization has now been 0 without a gap */
    JOB_USAGE_GPU_VALUE_COUNT
};
extern const struct job_usage_field job_usage_gpu_fields[JOB_USAGE_GPU_VALUE_COUNT];

/* Texts are empty if unknown. */
struct job_usage_gpu {
    char uuid[GPU_TEXT_SIZE]; /* or the scheduler's name for one that the driver does not list */
    char label[24], model[GPU_TEXT_SIZE], profile[32];
    uint64_t kind, held; /* enum gpu_kind, enum held */
    double values[JOB_USAGE_GPU_VALUE_COUNT];
};

/* Bytes on one of the node's rails that were up, while the job was alone there. */
enum job_usage_rail_value {
    JOB_USAGE_RAIL_TRANSMIT,
    JOB_USAGE_RAIL_RECEIVE,
    JOB_USAGE_RAIL_VALUE_COUNT
};
extern const struct job_usage_field job_usage_rail_fields[JOB_USAGE_RAIL_VALUE_COUNT];

struct job_usage_rail {
    char name[SERIES_DEVICE_SIZE]; /* "mlx5_0:1" */
    char kind[16];                 /* rail_kind_name */
    double values[JOB_USAGE_RAIL_VALUE_COUNT];
};

enum job_usage_flag {
    JOB_USAGE_ENDED = 1 << 0, /* its end was seen, and these are its last values */
    /* The cgroup holds only steps that were started into the job from elsewhere, so the job may
     * outlive it and come back: Slurm without a batch or extern step on this node. */
    JOB_USAGE_STEPS_ONLY = 1 << 1,
    /* The cgroup was removed before its last counters were read, so a late memory spike may have
     * been missed. */
    JOB_USAGE_PEAK_MISSED = 1 << 2,
    /* Its cgroup was used earlier and then empty: this is a new run, or one that had paused. */
    JOB_USAGE_RESUMED = 1 << 3,
    /* Set by the hub. */
    JOB_USAGE_UNSEEN_END = 1 << 8, /* it was gone when its agent next looked */
    JOB_USAGE_LOST = 1 << 9,       /* its node went silent */
    JOB_USAGE_UNSEEN_START = 1 << 10,
    JOB_USAGE_CLOSED = JOB_USAGE_ENDED | JOB_USAGE_UNSEEN_END | JOB_USAGE_LOST,
};

struct job_usage {
    uint64_t key;     /* from boot id, cgroup inode and path: the same after an agent's restart */
    uint64_t session; /* differs between sessions of one job usage */
    uint64_t parent;  /* a hash of the path of its cgroup's parent; 0 if the agent does not say */
    uint64_t flags;
    char *scheduler;
    struct job_identity identity; /* its start is not used */
    double values[JOB_USAGE_VALUE_COUNT];
    GArray *gpus;     /* of struct job_usage_gpu */
    GArray *rails;    /* of struct job_usage_rail */
    GArray *readings; /* of struct reading: in the latest sample, of each running cgroup */

    /* Set by whoever dates the job usage: the hub, or the run command. */
    char *node;
    double start, end; /* in Unix seconds; end is the last moment at which it was seen */
    double first_seen;
    /* Set by the hub: this session's use over time (see store/usage/curve.h), or NULL. */
    GBytes *curve;
};

/* A job usage with nothing known. */
struct job_usage *job_usage_new(void);
struct job_usage *job_usage_copy(const struct job_usage *usage);
void job_usage_free(struct job_usage *usage);
typedef struct job_usage job_usage_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job_usage_t, job_usage_free)

/* An array that owns its job usages. */
GPtrArray *job_usages_new(void);

/* The entry with this name; a new one has nothing known. Valid until the next is added. */
struct job_usage_gpu *job_usage_gpu(struct job_usage *usage, const char *uuid);
struct job_usage_rail *job_usage_rail(struct job_usage *usage, const char *name);

/* Sets start, first_seen and end, from when its session began. */
void job_usage_place(struct job_usage *usage, double first_seen);

enum job_usage_relation {
    JOB_USAGE_LATER_SESSION, /* of the same cgroup */
    JOB_USAGE_LATER_CGROUP,
    JOB_USAGE_BESIDE, /* another cgroup of the job on the same node at the same time */
};
/* Adds from to into. Both must have their start, first_seen and end set. */
void job_usage_join(struct job_usage *into, const struct job_usage *from,
                    enum job_usage_relation relation);

/* The CPUs or the memory that two cgroups hold together. Sibling cgroups share one allocation,
 * while those made by different slurmd daemons each have their own. */
double job_usage_held_beside(const struct job_usage *one, double held,
                             const struct job_usage *other, double more);

/* The peak of the memory that a job needed, which is all but droppable page cache. */
struct memory_peak {
    double least; /* it surely needed this much: a sample saw it */
    double likely;
    double most; /* it may have needed this much; unknown without the kernel's peak up to its end */
};
struct memory_peak job_usage_memory_peak(const struct job_usage *usage);

/* Whether the two are far enough apart to show both. */
static inline bool memory_bounds_differ(double least, double most)
{
    return most - least > fmax(0.1 * least, 16 * MIB);
}

/* How much of the held amount the job's cgroups left unused in their latest samples. */
double job_usage_idle_now(const struct job_usage *usage, double held, enum series_id series,
                          const char *device);

/* The node meter's joules, or those of CPUs and GPUs if they are more. */
double job_usage_energy(const struct job_usage *usage);

static inline double job_usage_gpu_utilization(const struct job_usage_gpu *gpu)
{
    return gpu->values[JOB_USAGE_GPU_BUSY] /
           gpu->values[JOB_USAGE_GPU_MEASURED]; /* 0/0 is unknown */
}

/* The mean over time of a share that changed from before to after at first_fraction of the time. */
static inline double job_usage_mean_share(double before, double after, double first_fraction)
{
    return before > 0 && after > 0 && first_fraction >= 0
               ? after + (before - after) * first_fraction
               : known_or(after, before);
}

/* The cards that the job holds with this device; unknown unless it is held. */
static inline double job_usage_gpu_cards(const struct job_usage_gpu *gpu)
{
    return gpu->values[JOB_USAGE_GPU_SHARE] * gpu->values[JOB_USAGE_GPU_FRACTION];
}
