/* Reads a job between samples, at the moments when its counters are about to be lost: when one of
 * its processes exits, when its cgroup changes, and often while it is young. */
#pragma once

#include "node/jobs/tracked_job.h"

void short_job_attach(struct tracked_job *tracked);
void short_job_detach(struct tracked_job *tracked);

/* Reads the job once the pending events have been handled, and then at growing intervals. */
void short_job_alert(struct tracked_job *tracked);
