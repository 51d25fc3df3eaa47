/* Summarises in words what the sampler has found. */
#pragma once

#include "model/snapshot.h"

/* "3 Slurm jobs", "1 LSF job, 2 Slurm jobs" or "no jobs", as a new string. */
char *summary_of_jobs(const struct snapshot *snapshot);

/* "4 GPUs and 7 MIG instances through nvml" or "no GPUs". */
char *summary_of_gpus(const struct gpu_reading *reading);
