#include "model/snapshot.h"

#define CPU(mode)                                                                                  \
    "cpu_" mode "_seconds", "node_cpu_seconds_total", "mode=\"" mode "\"", METRIC_COUNTER,         \
        UNIT_SECONDS
#define LOAD(period)                                                                               \
    "load_" period, "node_load", "period=\"" period "\"", METRIC_GAUGE, UNIT_FRACTION

const struct metric node_metrics[NODE_METRIC_COUNT] = {
    [NODE_CPU_USER] = { CPU("user"), .help = "Time that all CPUs together spent in each mode." },
    [NODE_CPU_NICE] = { CPU("nice") },
    [NODE_CPU_SYSTEM] = { CPU("system") },
    [NODE_CPU_IDLE] = { CPU("idle") },
    [NODE_CPU_IOWAIT] = { CPU("iowait") },
    [NODE_CPU_IRQ] = { CPU("irq") },
    [NODE_CPU_SOFTIRQ] = { CPU("softirq") },
    [NODE_CPU_STEAL] = { CPU("steal") },
    [NODE_CPU_BUSY] = { "cpus_busy", .unit = UNIT_FRACTION,
                        .help = "CPUs that were busy in the last interval." },
    [NODE_MEMORY_TOTAL] = { "memory_total_bytes", "node_memory_total_bytes", .unit = UNIT_BYTES,
                            .help = "Memory in all." },
    [NODE_MEMORY_AVAILABLE] = { "memory_available_bytes", "node_memory_available_bytes",
                                .unit = UNIT_BYTES,
                                .help = "Memory that can be had without swapping." },
    [NODE_MEMORY_FREE] = { "memory_free_bytes", "node_memory_free_bytes", .unit = UNIT_BYTES,
                           .help = "Memory that holds nothing, not even cache." },
    [NODE_LOAD_1] = { LOAD("1m"), .help = "Load average." },
    [NODE_LOAD_5] = { LOAD("5m") },
    [NODE_LOAD_15] = { LOAD("15m") },
    [NODE_JOBS] = { "jobs", "node_jobs", .help = "Jobs running on the node." },
    [NODE_JOBS_REFUSED] = { "jobs_refused", "node_jobs_refused",
                            .help = "Job cgroups left unmeasured because of the limit on jobs." },
};

const struct metric resource_metrics[RESOURCE_METRIC_COUNT] = {
    [RESOURCE_CAPACITY] = { "capacity", "resource_capacity", .unit = UNIT_FRACTION,
                            .help =
                                "How much of the resource the node has; mem and disk in bytes." },
    [RESOURCE_ALLOCATED] = { "allocated", "resource_allocated", .unit = UNIT_FRACTION,
                             .help = "How much of the resource jobs hold, used or not." },
};
