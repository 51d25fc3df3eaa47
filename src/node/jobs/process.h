/* What /proc tells of a job's processes. Reading another process's memory can block for as long as
 * a file system hangs, so these functions belong on a worker. */
#pragma once

#include "node/cgroup/tree.h"
#include "scheduler/description.h"

/* Those of the process's variables that are on the allow-list; empty if they cannot be read. */
GStrv process_variables(const root *node, int pid, const char *const *allowed);

void job_view_read(struct job_view *view, const struct cgroup *cgroup, const char *const *allowed);
void job_view_clear(struct job_view *view);

/* When the view's oldest process started, in Unix seconds; or unknown. */
double job_view_start(const struct job_view *view, double boot_time);
