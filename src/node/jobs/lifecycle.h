/* Decides when a job's cgroup counts as running, and reads its counters. Private to the tracker. */
#pragma once

#include "node/jobs/tracker.h"

/* A job's last process is still charged a little CPU time after it has left cgroup.procs. */
#define EXIT_CPU_SECONDS 0.05

/* Forgets the cgroup's job, which is not running, and counts the next one from zero. */
void tracked_renew(struct tracked_job *tracked);

/* Reads a running job's counters. A periodic read also takes limits and rates, and checks whether
 * the job has started or ended. */
void lifecycle_read(struct tracked_job *tracked, bool periodic);

/* Call after updating cgroup.controllers to the trees in which the job now has a cgroup. */
void lifecycle_cgroup_appeared(struct tracked_job *tracked);
void lifecycle_cgroup_vanished(struct tracked_job *tracked);

void lifecycle_set_cpus(struct tracked_job *tracked);
