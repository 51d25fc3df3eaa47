/* Reads a job's allocation from the settings that the scheduler wrote into its cgroup. */
#pragma once

#include "node/cgroup/tree.h"
#include "scheduler/scheduler.h"

/* The job's CPUs by its weight, quota or cpuset, whichever its scheduler uses; or unknown. */
double allocation_cpus(const struct scheduler *scheduler, const struct cgroup *cgroup);

/* The memory that the kernel tries to keep for the job; 0, INFINITY or unknown if none is set. */
double allocation_reserved_memory(const struct cgroup *cgroup);

/* Reads a file of the cgroup: v1_name if the job is under that v1 controller, else v2_name. A name
 * is NULL if that version has no such file. */
char *allocation_read(const struct cgroup *cgroup, enum controller controller, const char *v1_name,
                      const char *v2_name);
