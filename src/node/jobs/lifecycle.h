/* Decides when a job's cgroup counts as running, and reads its counters. Private to the tracker. */
#pragma once

#include "node/jobs/tracked_job.h"

/* Checks whether the job has processes, and starts or ends it accordingly. */
void lifecycle_check(struct tracked_job *tracked);

/* Reads the counters at once, for they may be gone in a moment. */
void lifecycle_read_last(struct tracked_job *tracked);

/* Reads counters and limits, and checks whether the job has started or ended. */
void lifecycle_glance(struct tracked_job *tracked);

/* Reads a running job's counters. A periodic read also takes rates, keeps the limits up to date,
 * and checks whether the job has started or ended. */
void lifecycle_read(struct tracked_job *tracked, bool periodic);

/* Call after updating cgroup.controllers to the trees in which the job now has a cgroup. */
void lifecycle_cgroup_appeared(struct tracked_job *tracked);
void lifecycle_cgroup_vanished(struct tracked_job *tracked);
