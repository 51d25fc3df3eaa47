/* Everything known about a node at one moment. */
#pragma once

#include "model/job.h"
#include "model/meter.h"
#include "model/rail.h"

enum node_metric {
    NODE_CPU_USER,
    NODE_CPU_NICE,
    NODE_CPU_SYSTEM,
    NODE_CPU_IDLE,
    NODE_CPU_IOWAIT,
    NODE_CPU_IRQ,
    NODE_CPU_SOFTIRQ,
    NODE_CPU_STEAL,
    NODE_CPU_BUSY, /* CPUs kept busy between the last two periodic samples */
    NODE_MEMORY_TOTAL,
    NODE_MEMORY_AVAILABLE,
    NODE_MEMORY_FREE,
    NODE_LOAD_1,
    NODE_LOAD_5,
    NODE_LOAD_15,
    NODE_JOBS,
    NODE_JOBS_REFUSED,
    NODE_METRIC_COUNT
};
extern const struct metric node_metrics[NODE_METRIC_COUNT];

enum resource_metric { RESOURCE_CAPACITY, RESOURCE_ALLOCATED, RESOURCE_METRIC_COUNT };
extern const struct metric resource_metrics[RESOURCE_METRIC_COUNT];

/* The first four resources of every snapshot. */
enum { RESOURCE_CPUS, RESOURCE_GPUS, RESOURCE_MEM, RESOURCE_DISK };

struct resource {
    char name[48];
    double values[RESOURCE_METRIC_COUNT];
};

struct snapshot {
    const char *hostname;
    double time;         /* when the counters were read, in Unix seconds */
    uint64_t generation; /* rises whenever anything in the snapshot has changed */
    double values[NODE_METRIC_COUNT];
    GArray *resources; /* of struct resource */
    GPtrArray *jobs;   /* of struct job: the running ones, each id once, in job_compare's order */
    const struct gpu_reading *gpus;
    GArray *rails;  /* of struct rail, by device and port */
    GArray *meters; /* of struct meter */
    double energy[ENERGY_SOURCE_COUNT][ENERGY_METRIC_COUNT];
};
