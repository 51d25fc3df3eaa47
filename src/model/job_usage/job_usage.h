/* A part: what one node has seen of one job's cgroup, summed up so far.
 *
 * A watch is one unbroken stretch of observation: a restarted agent begins a new watch of the same
 * part, with its own sums from zero, and the hub joins them. So an agent needs no memory of its
 * own.
 *
 * The numbers of the enums here are sent and stored: add at their ends only. */
#pragma once

#include "model/job.h"
#include "model/series.h"
#include "util/number.h"

/* How two figures for one thing make one. */
enum joining {
    JOIN_LATEST,  /* something that the job was given */
    JOIN_SHARE,   /* the same, but it changes as other jobs come and go */
    JOIN_COUNTER, /* the kernel's, which runs whether or not we watch */
    JOIN_PEAK,
    JOIN_SUM, /* our own, over one watch */
};

struct part_field {
    const char *name; /* in JSON; NULL for one that only serves others */
    enum joining joining;
};

enum part_value {
    PART_WATCHED, /* seconds of this watch, on a clock that never jumps */
    PART_BEFORE,  /* seconds that the job had run here before this watch; 0 if we saw it start */
    PART_CPUS,    /* hardware threads */
    PART_GPUS,    /* cards, on average; a slice or a share counts as its fraction */
    PART_MEMORY_LIMIT, /* the cgroup's, or else what the scheduler gave; unknown if there is none */
    PART_NODE_CPUS,
    PART_NODE_MEMORY,
    PART_THREADS_PER_CORE,
    PART_CPU_SECONDS,
    PART_CPU_USER,
    PART_CPU_SYSTEM,
    PART_CPU_THROTTLED,
    PART_CPU_PEAK, /* the most CPUs busy in one sampling period */
    PART_MEMORY_NEED_PEAK,
    PART_MEMORY_CACHE_PEAK,
    PART_MEMORY_CHARGED_PEAK,
    PART_SWAP_PEAK,
    PART_OOM_KILLS,
    PART_TASKS_PEAK,
    PART_DISK_READ,
    PART_DISK_WRITTEN,
    PART_IO_READ,
    PART_IO_WRITTEN,
    PART_PRESSURE_CPU,
    PART_PRESSURE_MEMORY,
    PART_PRESSURE_IO,
    PART_ENERGY_CPU,
    PART_ENERGY_GPU,
    PART_ENERGY_NODE,
    PART_ENERGY_ESTIMATED,
    PART_ALONE, /* seconds in which no other job ran on the node */
    PART_MEMORY_PEAK_MOST,
    PART_NODE_GPUS,      /* cards */
    PART_GPUS_CONFIRMED, /* above 0 if its GPUs are the scheduler's answer to the node */
    PART_VALUE_COUNT
};
extern const struct part_field part_fields[PART_VALUE_COUNT];

enum part_gpu_value {
    PART_GPU_SHARE,    /* of the device, on average; unknown unless it is held */
    PART_GPU_FRACTION, /* of its card that the device is: 3/7 for a 3g MIG instance */
    PART_GPU_MEASURED, /* seconds for which the job's utilization of it was known */
    PART_GPU_BUSY,     /* those seconds, each weighted with that utilization */
    PART_GPU_UTILIZATION_PEAK,
    PART_GPU_MEMORY_PEAK,
    PART_GPU_MEMORY_TOTAL,
    PART_GPU_TRESPASS, /* seconds in which it was used and surely not held */
    PART_GPU_IDLE_FOR, /* seconds for which the utilization has now been a known 0, unbroken */
    PART_GPU_VALUE_COUNT
};
extern const struct part_field part_gpu_fields[PART_GPU_VALUE_COUNT];

/* Texts are empty if unknown. */
struct part_gpu {
    char uuid[GPU_TEXT_SIZE]; /* or the scheduler's name for one that the driver does not list */
    char label[24], model[GPU_TEXT_SIZE], profile[32];
    uint64_t kind, held; /* enum gpu_kind, enum held */
    double values[PART_GPU_VALUE_COUNT];
};

/* Bytes on one of the node's rails that were up, while the job was alone there. */
enum part_rail_value { PART_RAIL_TRANSMIT, PART_RAIL_RECEIVE, PART_RAIL_VALUE_COUNT };
extern const struct part_field part_rail_fields[PART_RAIL_VALUE_COUNT];

struct part_rail {
    char name[SERIES_DEVICE_SIZE]; /* "mlx5_0:1" */
    char kind[16];                 /* rail_kind_name */
    double values[PART_RAIL_VALUE_COUNT];
};

enum part_flag {
    PART_ENDED = 1 << 0, /* its end was seen, and these are its last values */
    /* The folder holds only steps that were started into the job from elsewhere, so the job may
     * outlive it and come back: Slurm without a batch or extern step on this node. */
    PART_STEPS_ONLY = 1 << 1,
    /* The cgroup went before its last counters were read, so a late spike of memory may be in no
     * figure. */
    PART_PEAK_MISSED = 1 << 2,
    /* Its cgroup had been in use before, and then empty: a new run, or one that had a pause. */
    PART_RESUMED = 1 << 3,
    /* Set by the hub. */
    PART_UNSEEN_END = 1 << 8, /* it was gone when its agent next looked */
    PART_LOST = 1 << 9,       /* its node went silent */
    PART_UNSEEN_START = 1 << 10,
    PART_CLOSED = PART_ENDED | PART_UNSEEN_END | PART_LOST,
};

struct part {
    uint64_t key;    /* from boot id, cgroup inode and path: the same after an agent's restart */
    uint64_t watch;  /* differs between watches of one part */
    uint64_t parent; /* a hash of the path of its cgroup's parent; 0 if the agent does not say */
    uint64_t flags;
    char *manager;
    struct job_identity is; /* its start is not used */
    double values[PART_VALUE_COUNT];
    GArray *gpus;     /* of struct part_gpu */
    GArray *rails;    /* of struct part_rail */
    GArray *readings; /* of struct reading: in the latest sample, of each running folder */

    /* Set by whoever places the part in time: the hub, or the run command. */
    char *node;
    double start, end; /* in Unix seconds; end is the last moment at which it was seen */
    double first_seen;
    GBytes *curve; /* set by the hub: when this watch's use happened, see store/usage/curve.h; or
                      NULL */
};

/* A part with nothing known. */
struct part *part_new(void);
struct part *part_copy(const struct part *part);
void part_free(struct part *part);
typedef struct part part_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(part_t, part_free)

/* An array that owns its parts. */
GPtrArray *parts_new(void);

/* The entry with this name; a new one has nothing known. Valid until the next is added. */
struct part_gpu *part_gpu(struct part *part, const char *uuid);
struct part_rail *part_rail(struct part *part, const char *name);

/* Sets start, first_seen and end, from when its watch began. */
void part_place(struct part *part, double first_seen);

enum part_relation {
    PART_LATER_WATCH, /* of the same folder */
    PART_LATER_FOLDER,
    PART_BESIDE, /* another folder of the job on the same node at the same time */
};
/* Adds from to into, both placed in time. */
void part_join(struct part *into, const struct part *from, enum part_relation relation);

/* The CPUs or the memory that two cgroups hold together. Siblings share one allocation, and those
 * of different slurmd each have their own. */
double part_held_beside(const struct part *one, double held, const struct part *other, double more);

/* The peak of the memory that a job needed, which is all but droppable page cache. */
struct memory_peak {
    double least; /* it surely needed this much: a sample saw it */
    double likely;
    double most; /* it may have needed this much; unknown without the kernel's peak up to its end */
};
struct memory_peak part_memory_peak(const struct part *part);

/* Whether the two are far enough apart to show both. */
static inline bool memory_bounds_differ(double least, double most)
{
    return most - least > fmax(0.1 * least, 16 * MIB);
}

/* What the part's cgroups left of this amount in their latest samples. */
double part_idle_now(const struct part *part, double held, enum series_id series,
                     const char *device);

/* The node meter's joules, or those of CPUs and GPUs if they are more. */
double part_energy(const struct part *part);

static inline double part_gpu_utilization(const struct part_gpu *gpu)
{
    return gpu->values[PART_GPU_BUSY] / gpu->values[PART_GPU_MEASURED]; /* 0/0 is unknown */
}

/* The mean of a share that was held for the first part of a time, and of one held after it. */
static inline double part_mean_share(double before, double after, double first_part)
{
    return before > 0 && after > 0 && first_part >= 0 ? after + (before - after) * first_part
                                                      : known_or(after, before);
}

/* The cards that the job holds with this device; unknown unless it is held. */
static inline double part_gpu_cards(const struct part_gpu *gpu)
{
    return gpu->values[PART_GPU_SHARE] * gpu->values[PART_GPU_FRACTION];
}
