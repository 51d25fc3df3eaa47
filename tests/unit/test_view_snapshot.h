/* Made-up snapshots for the views' tests. */
#pragma once

#include "unit.h"

#include <stdio.h>

#include "model/snapshot.h"
#include "util/number.h"

#define assert_matches(text, pattern)                                                              \
    do {                                                                                           \
        if (!g_regex_match_simple((pattern), (text), G_REGEX_MULTILINE, 0))                        \
            fail_msg("no match for /%s/ in\n%s", (pattern), (text));                               \
    } while (0)

typedef struct scene {
    struct snapshot snapshot;
    struct gpu_reading *reading;
} scene;

static inline void scene_free_job(void *job)
{
    job_clear(job);
    g_free(job);
}

static inline scene *scene_new(void)
{
    static const struct resource resources[] = { { "cpus", { 64, 12 } },
                                                 { "gpus", { 4, 2.5 } },
                                                 { "mem", { 256 * GIB, 48 * GIB } },
                                                 { "disk", { 900 * GIB, UNKNOWN } } };
    scene *self = g_new(scene, 1);
    self->reading = gpu_reading_new();
    self->snapshot = (struct snapshot){
        .hostname = "n1",
        .time = 100000,
        .resources = g_array_new(FALSE, FALSE, sizeof(struct resource)),
        .jobs = g_ptr_array_new_with_free_func(scene_free_job),
        .gpus = self->reading,
    };
    set_unknown(self->snapshot.values, NODE_METRIC_COUNT);
    g_array_append_vals(self->snapshot.resources, resources, G_N_ELEMENTS(resources));
    return self;
}

static inline void scene_free(scene *self)
{
    g_array_unref(self->snapshot.resources);
    g_ptr_array_unref(self->snapshot.jobs);
    gpu_reading_free(self->reading);
    g_free(self);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(scene, scene_free)

/* It holds 4 CPUs and 4 GiB. */
static inline struct job *scene_job(scene *self, int id, const char *user, double busy)
{
    struct job *job = g_new(struct job, 1);
    job_init(job, "slurm");
    job->identity.id = g_strdup_printf("%d", id);
    job->identity.user = g_strdup(user);
    job->identity.name = g_strdup("solver");
    job->values[JOB_CPUS] = 4;
    job->values[JOB_GPUS] = 0;
    job->values[JOB_CPU_BUSY] = busy;
    job->values[JOB_MEMORY_LIMIT] = 4 * GIB;
    g_ptr_array_add(self->snapshot.jobs, job);
    return job;
}

static inline struct gpu *scene_gpu(scene *self, double utilization)
{
    struct gpu *gpu = gpu_new();
    snprintf(gpu->label, sizeof gpu->label, "%u", self->reading->gpus->len);
    g_strlcpy(gpu->model, "NVIDIA A100", sizeof gpu->model);
    gpu->values[GPU_UP] = 1;
    gpu->values[GPU_UTILIZATION] = utilization;
    self->reading->presence = GPUS_LISTED;
    g_ptr_array_add(self->reading->gpus, gpu);
    return gpu;
}

/* A share of 0 makes the job a trespasser. */
static inline struct job_gpu *scene_use(struct job *job, const struct gpu *gpu, double share,
                                        double utilization)
{
    struct job_gpu use = { .gpu = gpu,
                           .held = share > 0 ? HELD_YES : HELD_NO,
                           .kind = share < 1 ? GPU_KIND_SHARD : GPU_KIND_PHYSICAL,
                           .values = { [JOB_GPU_SHARE] = share > 0 ? share : UNKNOWN,
                                       [JOB_GPU_UTILIZATION] = utilization,
                                       [JOB_GPU_MEMORY_USED] = UNKNOWN,
                                       [JOB_GPU_TRESPASS] = share == 0 } };
    job->values[JOB_GPUS] += share;
    g_array_append_val(job->gpus, use);
    return &g_array_index(job->gpus, struct job_gpu, job->gpus->len - 1);
}
