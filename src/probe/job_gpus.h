/* Applies the GPU mapping to the tracker's jobs. */
#pragma once

#include "probe/tracker.h"

/* Where each process of a reading lives. Call it as the reading comes, while they still exist. */
GHashTable *job_gpus_locate(const struct tracker *tracker);

/* Returns true if a job holds a device that a new reading may bring: LSF makes MIG instances for
 * each job. */
bool job_gpus_map(struct tracker *tracker, GHashTable *locations);
