/* Support for Slurm. */
#pragma once

#include "scheduler/scheduler.h"
#include "scheduler/script/script.h"

extern const struct scheduler slurm_scheduler;

bool slurm_leads_to_jobs(const struct site *site, const char *path);
bool slurm_match(const struct site *site, const char *path, struct job_identity *identity);

/* The node's name for the slurmd that made this job's cgroup, as a new string. Where the path has
 * none, the first gives NULL and the second the host's. */
char *slurm_node_in_path(const char *path);
char *slurm_node_name(const struct site *site, const char *path);

void slurm_describe(const struct site *site, const struct job_view *view,
                    struct job_description *out);
GString *slurm_ask(const struct site *site, GPtrArray *questions, GError **error);
bool slurm_read_answer(const struct site *site, const char *answer, GPtrArray *questions,
                       GError **error);

/* Applies advice to a job script for sbatch. */
bool slurm_apply(struct script *script, const struct script *advice, const char *remove,
                 GError **error);
