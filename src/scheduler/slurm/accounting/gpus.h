/* How many cards a Slurm job's TRES amount to. The TRES alone do not tell: a shard's size is in the
 * node's settings, and a site that does not track a GRES leaves it out as if none were held. */
#pragma once

#include "model/accounting_entry.h"

typedef struct gpu_census gpu_census;

/* From the output of "scontrol show config" and of "sinfo -h -o '%N %G'"; either may be NULL. */
gpu_census *gpu_census_new(const char *config, const char *nodes);
void gpu_census_free(gpu_census *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gpu_census, gpu_census_free)

/* Sets VERDICT_GPUS, VERDICT_GPU_DEVICES and gpu_model. */
void gpu_census_count(const gpu_census *self, const char *tres, struct verdict *verdict);
