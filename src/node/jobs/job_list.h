/* Lists the running jobs, with each job id once. A job can have several cgroups on one host, under
 * several slurmd or under LSF with its scripts. Their values are added up. */
#pragma once

#include "node/jobs/tracked_job.h"

struct job_list {
    GPtrArray *jobs; /* of struct job */
    GHashTable *groups;
};

void job_list_init(struct job_list *job_list);
void job_list_clear(struct job_list *job_list);

void job_list_rebuild(struct job_list *job_list, const struct tracker *tracker);

/* Keeps the counters of a cgroup that stops running, so that its job's sums do not fall. */
void job_list_retire(struct job_list *job_list, const struct tracked_job *part);

/* Recomputes the sums of the jobs that have several cgroups. */
void job_list_add_up(struct job_list *job_list);
