/* Judges whether enough is known of the GPUs that a job holds. */
#pragma once

#include "node/jobs/tracked_job.h"

/* Whether the job's processes may yet show GPUs that its description does not list. */
bool gpus_may_be_missing(const struct tracked_job *tracked);

/* Whether the scheduler should be asked which GPUs the job holds. */
bool gpus_are_in_doubt(const struct tracked_job *tracked);
