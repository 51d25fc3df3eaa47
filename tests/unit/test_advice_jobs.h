/* Made-up jobs for the tests of advice and of the report. */
#pragma once

#include "unit.h"

#include <string.h>

#include "advice/advice.h"
#include "settings/options.h"
#include "util/number.h"
#include "util/units.h"

#define START 1793711100.0
#define HOUR 3600.0

/* A job of one hour. What is left at 0 is unknown, or as in a job that asks for what it needs. */
struct made_job {
    const char *scheduler, *state;
    unsigned nodes;
    double wall, time_limit;
    double cpus, busy, peak, threads; /* on each node; a node has 64 CPUs */
    double memory, limit;             /* and 256G */
    double tasks, cpus_per_task, memory_per_cpu;
};

static inline struct job_usage *made_usage(const struct made_job *job, unsigned number)
{
    struct job_usage *usage = job_usage_new();
    double *values = usage->values, wall = job->wall ?: HOUR;
    usage->scheduler = g_strdup(job->scheduler ?: "slurm");
    usage->node = g_strdup_printf("n%u", number + 1);
    usage->flags = g_strcmp0(job->state, STATE_RUNNING) == 0 ? 0 : JOB_USAGE_ENDED;
    usage->start = usage->first_seen = START;
    usage->end = START + wall;
    usage->identity.id = g_strdup("1001");
    usage->identity.nodes = job->nodes ?: 1;
    usage->identity.time_limit = job->time_limit ?: UNKNOWN;
    usage->identity.tasks = job->tasks ?: UNKNOWN;
    usage->identity.cpus_per_task = job->cpus_per_task ?: UNKNOWN;
    usage->identity.memory_per_cpu = job->memory_per_cpu ?: UNKNOWN;
    values[JOB_USAGE_WATCHED] = wall;
    values[JOB_USAGE_NODE_CPUS] = 64;
    values[JOB_USAGE_NODE_MEMORY] = 256 * GIB;
    values[JOB_USAGE_THREADS_PER_CORE] = job->threads ?: 1;
    values[JOB_CPUS] = job->cpus ?: 1;
    values[JOB_CPU_SECONDS] = (job->busy ?: values[JOB_CPUS]) * wall;
    values[JOB_USAGE_CPU_PEAK] = job->peak ?: values[JOB_CPU_SECONDS] / wall;
    values[JOB_MEMORY_LIMIT] = job->limit ?: UNKNOWN;
    values[JOB_MEMORY_USED] = job->memory ?: job->limit ? job->limit * 0.8 : GIB;
    values[JOB_MEMORY_CHARGED_PEAK] = values[JOB_MEMORY_USED];
    return usage;
}

static inline GPtrArray *made_usages(const struct made_job *job)
{
    GPtrArray *usages = job_usages_new();
    for (unsigned i = 0; i < (job->nodes ?: 1); i++)
        g_ptr_array_add(usages, made_usage(job, i));
    return usages;
}

static inline struct item *made_gpu(struct job_usage *usage, double use, double memory)
{
    struct short_text label = units_number(usage->gpus.len);
    struct item *gpu = items_get(&usage->gpus, label.text);
    items_set_label(&usage->gpus, gpu, GPU_LABEL, label.text);
    items_set_label(&usage->gpus, gpu, GPU_MODEL, "NVIDIA A100");
    gpu->held = HELD_YES;
    gpu->values[JOB_GPU_SHARE] = gpu->values[JOB_GPU_FRACTION] = 1;
    gpu->values[JOB_GPU_MEASURED] = usage->values[JOB_USAGE_WATCHED];
    gpu->values[JOB_GPU_BUSY] = use * usage->values[JOB_USAGE_WATCHED];
    gpu->values[JOB_GPU_MEMORY_USED] = memory;
    gpu->values[JOB_GPU_MEMORY_TOTAL] = 80 * GIB;
    usage->values[JOB_GPUS] = usage->gpus.len;
    return gpu;
}

static inline void made_rail(struct job_usage *usage, const char *name, const char *kind,
                             double bytes)
{
    struct item *rail = items_get(&usage->rails, name);
    items_set_label(&usage->rails, rail, RAIL_KIND, kind);
    rail->values[JOB_RAIL_TRANSMIT] = rail->values[JOB_RAIL_RECEIVE] = bytes / 2;
    usage->values[JOB_USAGE_ALONE] = usage->values[JOB_USAGE_WATCHED];
}

static inline struct record *made_record(const struct made_job *job, const GPtrArray *usages)
{
    struct record *record = record_build(usages, NULL);
    if (job->state) {
        g_free(record->state);
        record->state = g_strdup(job->state);
    }
    return record;
}

/* The defaults, whatever this machine's settings are. */
static inline void load_defaults(struct options *options)
{
    assert_true(options_load(options, COMMAND_HUB,
                             (char *[]){ "hub", "--config", "/dev/null", NULL }, NULL));
}
