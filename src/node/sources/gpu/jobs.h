/* Applies the GPU mapping to the tracker's jobs. */
#pragma once

#include "node/jobs/tracker.h"

struct job_gpus *job_gpus_new(struct tracker *tracker);
void job_gpus_free(struct job_gpus *self);

/* Notes the cgroups of each process in the tracker's reading. Call it as soon as the reading comes,
 * while the processes still exist. */
void job_gpus_locate(struct job_gpus *self);

/* Returns true if a job holds a device that a new reading may bring: LSF makes MIG instances for
 * each job. */
bool job_gpus_map(struct job_gpus *self);
