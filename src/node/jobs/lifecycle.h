/* Private to the tracker. */
#pragma once

#include "node/jobs/tracker.h"

/* A job's last process is still charged a little after it has left the list. */
#define EXIT_CPU_SECONDS 0.05

/* Forgets the folder's job, which is not running, and counts the next one from zero. */
void tracked_renew(struct tracked_job *tracked);

/* Reads a running job's counters. A periodic read takes limits and rates, and checks its life. */
void lifecycle_read(struct tracked_job *tracked, bool periodic);

/* Call once the job's controllers say in which trees it now has a folder. */
void lifecycle_cgroup_appeared(struct tracked_job *tracked);
void lifecycle_cgroup_vanished(struct tracked_job *tracked);

void lifecycle_set_cpus(struct tracked_job *tracked);
