/* What a scheduler has written into a job's cgroup about what it gave the job. */
#pragma once

#include "node/cgroup/tree.h"
#include "scheduler/scheduler.h"

/* The CPUs that the cgroup's settings give the job, in its manager's way; or unknown. */
double allocation_cpus(const struct scheduler *scheduler, const struct cgroup *cgroup);

/* The memory that the kernel tries to keep for the job; 0, INFINITY or unknown if none is set. */
double allocation_reserved_memory(const struct cgroup *cgroup);

/* A file of the cgroup: v1's if the job is under that controller, else v2's. NULL for a name
 * says that the version has no such file. */
char *allocation_read(const struct cgroup *cgroup, enum controller controller, const char *v1_name,
                      const char *v2_name);
