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
    const char *manager, *state;
    unsigned nodes;
    double wall, time_limit;
    double cpus, busy, peak, threads; /* on each node; a node has 64 CPUs */
    double memory, limit;             /* and 256G */
    double tasks, cpus_per_task, memory_per_cpu;
};

static inline struct part *made_part(const struct made_job *job, unsigned number)
{
    struct part *part = part_new();
    double *values = part->values, wall = job->wall ?: HOUR;
    part->manager = g_strdup(job->manager ?: "slurm");
    part->node = g_strdup_printf("n%u", number + 1);
    part->flags = g_strcmp0(job->state, STATE_RUNNING) == 0 ? 0 : PART_ENDED;
    part->start = part->first_seen = START;
    part->end = START + wall;
    part->is.id = g_strdup("1001");
    part->is.nodes = job->nodes ?: 1;
    part->is.time_limit = job->time_limit ?: UNKNOWN;
    part->is.tasks = job->tasks ?: UNKNOWN;
    part->is.cpus_per_task = job->cpus_per_task ?: UNKNOWN;
    part->is.memory_per_cpu = job->memory_per_cpu ?: UNKNOWN;
    values[PART_WATCHED] = wall;
    values[PART_NODE_CPUS] = 64;
    values[PART_NODE_MEMORY] = 256 * GIB;
    values[PART_THREADS_PER_CORE] = job->threads ?: 1;
    values[PART_CPUS] = job->cpus ?: 1;
    values[PART_CPU_SECONDS] = (job->busy ?: values[PART_CPUS]) * wall;
    values[PART_CPU_PEAK] = job->peak ?: values[PART_CPU_SECONDS] / wall;
    values[PART_MEMORY_LIMIT] = job->limit ?: UNKNOWN;
    values[PART_MEMORY_NEED_PEAK] = job->memory ?: job->limit ? job->limit * 0.8 : GIB;
    values[PART_MEMORY_CHARGED_PEAK] = values[PART_MEMORY_NEED_PEAK];
    return part;
}

static inline GPtrArray *made_parts(const struct made_job *job)
{
    GPtrArray *parts = parts_new();
    for (unsigned i = 0; i < (job->nodes ?: 1); i++)
        g_ptr_array_add(parts, made_part(job, i));
    return parts;
}

static inline struct part_gpu *made_gpu(struct part *part, double use, double memory)
{
    struct short_text label = units_number(part->gpus->len);
    struct part_gpu *gpu = part_gpu(part, label.text);
    g_strlcpy(gpu->label, label.text, sizeof gpu->label);
    g_strlcpy(gpu->model, "NVIDIA A100", sizeof gpu->model);
    gpu->held = HELD_YES;
    gpu->values[PART_GPU_SHARE] = gpu->values[PART_GPU_FRACTION] = 1;
    gpu->values[PART_GPU_MEASURED] = part->values[PART_WATCHED];
    gpu->values[PART_GPU_BUSY] = use * part->values[PART_WATCHED];
    gpu->values[PART_GPU_MEMORY_PEAK] = memory;
    gpu->values[PART_GPU_MEMORY_TOTAL] = 80 * GIB;
    part->values[PART_GPUS] = part->gpus->len;
    return gpu;
}

static inline void made_rail(struct part *part, const char *name, const char *kind, double bytes)
{
    struct part_rail *rail = part_rail(part, name);
    g_strlcpy(rail->kind, kind, sizeof rail->kind);
    rail->values[PART_RAIL_TRANSMIT] = rail->values[PART_RAIL_RECEIVE] = bytes / 2;
    part->values[PART_ALONE] = part->values[PART_WATCHED];
}

static inline struct record *made_record(const struct made_job *job, const GPtrArray *parts)
{
    struct record *record = record_build(parts, NULL);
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
