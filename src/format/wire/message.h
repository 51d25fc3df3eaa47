/* What an agent tells its hub. The numbers of the enums here are sent: add at their ends only. */
#pragma once

#include "model/job_usage/job_usage.h"

#define MESSAGE_DEVICE_LIMIT 1024 /* GPUs, rails or resources of a node */
#define MESSAGE_ORIGIN_LIMIT 1024

enum message_kind {
    MESSAGE_SAMPLE, /* the node and all of its running jobs; any job not listed has ended */
    MESSAGE_ENDS,   /* only the usages of jobs that have ended */
};

enum message_value {
    MESSAGE_TIME,          /* by the node's wall clock, which may be wrong */
    MESSAGE_STEADY,        /* clock_steady at the same moment */
    MESSAGE_INTERVAL,      /* the sampling period */
    MESSAGE_SAMPLED,       /* set by the hub: when the last sample was taken */
    MESSAGE_GPUS_RELEASED, /* 1 while the agent has released the GPU driver */
    MESSAGE_SAMPLES,       /* how many samples a full spool has merged into this one */
    MESSAGE_SHARED_AT,     /* set by the hub: see store/nodes/namesakes.h */
    MESSAGE_VALUE_COUNT
};

enum message_resource_value { MESSAGE_CAPACITY, MESSAGE_ALLOCATED, MESSAGE_RESOURCE_VALUE_COUNT };

struct message_resource {
    char name[48]; /* as in struct resource */
    double values[MESSAGE_RESOURCE_VALUE_COUNT];
};

enum message_gpu_value {
    MESSAGE_GPU_UP,
    MESSAGE_GPU_FRACTION,
    MESSAGE_GPU_MEMORY_TOTAL,
    MESSAGE_GPU_TEMPERATURE,
    MESSAGE_GPU_POWER,
    MESSAGE_GPU_THROTTLED, /* 1 if for heat, or by the hardware */
    MESSAGE_GPU_ECC_UNCORRECTED,
    MESSAGE_GPU_XID_ERRORS,
    MESSAGE_GPU_MISSED_AT, /* set by the hub: since when the samples have lacked it */
    MESSAGE_GPU_VALUE_COUNT
};

/* A card, or a MIG instance, which has a profile and a dot in its label. Its utilization and
 * memory are among the node's readings. */
struct message_gpu {
    char uuid[GPU_TEXT_SIZE], label[24], model[GPU_TEXT_SIZE], profile[32];
    double values[MESSAGE_GPU_VALUE_COUNT];
};

bool message_gpu_is_card(const struct message_gpu *gpu);

enum message_rail_value {
    MESSAGE_RAIL_UP,
    MESSAGE_RAIL_RATE, /* as RAIL_RATE */
    MESSAGE_RAIL_ERRORS,
    MESSAGE_RAIL_WAS_UP,    /* set by the hub: 1 if it is up, or ever was */
    MESSAGE_RAIL_MISSED_AT, /* as MESSAGE_GPU_MISSED_AT */
    MESSAGE_RAIL_VALUE_COUNT
};

/* Its traffic is among the node's readings. */
struct message_rail {
    char name[SERIES_DEVICE_SIZE], kind[16]; /* as in struct job_usage_rail */
    double values[MESSAGE_RAIL_VALUE_COUNT];
};

/* The baseline of a run that reuses a cgroup left by an earlier run: see store/jobs/origins.h. */
struct message_origin {
    uint64_t cgroup; /* the key that a first run in that cgroup has */
    uint64_t key;    /* this run's */
    double
        values[JOB_USAGE_VALUE_COUNT]; /* the kernel's counters, and its peak, when the run began */
    double earliest;                   /* set by the hub: when the run before was last seen */
};

struct message {
    uint64_t kind;
    /* The hub takes a message only if its sequence is above the last one of that node and epoch.
     * So a sender sends in order, may leave gaps, starts at 1, and draws a new random epoch if it
     * could otherwise use a number twice. */
    uint64_t epoch, sequence;
    uint64_t boot; /* a hash of the boot id */
    char *node;
    double values[MESSAGE_VALUE_COUNT];
    GPtrArray *usages; /* of struct job_usage */
    GArray *origins;   /* of struct message_origin */

    /* In a sample only. */
    char *version;                    /* of the agent */
    GArray *resources, *gpus, *rails; /* of struct message_resource, _gpu and _rail */
    GArray *readings;
};

/* An empty message that owns its job usages. */
struct message *message_new(void);
void message_free(struct message *message);
typedef struct message message_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(message_t, message_free)

/* How many samples the readings are averaged over, and the seconds that those cover. */
double message_samples(const struct message *sample);
double message_span(const struct message *sample);

/* Merges the same sender's previous sample into later, which then covers both. */
void message_merge(struct message *later, const struct message *earlier);

/* Exchanges all but the job usages and their origins. */
void message_swap_sample(struct message *state, struct message *sample);
