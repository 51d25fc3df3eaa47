/* Learns from a job's processes who owns it and what it holds. A new cgroup is empty and fills bit
 * by bit, so the describer looks again, at growing intervals, until nothing is missing. */
#pragma once

#include "node/jobs/tracker.h"

void identify_attach(struct tracked_job *tracked);

/* Something has happened that may show more: look again soon. */
void identify_start(struct tracked_job *tracked);

/* Whether the scheduler should be asked which GPUs the job holds. */
bool identify_doubts_gpus(const struct tracked_job *tracked);
