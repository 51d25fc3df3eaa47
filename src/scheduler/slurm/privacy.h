/* Detects and explains PrivateData=jobs, with which Slurm shows other users' jobs only to root,
 * SlurmUser and operators. */
#pragma once

#include "scheduler/scheduler.h"

bool slurm_hides_jobs(const struct site *site);

/* Call when Slurm does not list a job that runs here. It reports a hidden job as an invalid id. */
void slurm_warn_if_hidden(const struct site *site);

char *slurm_access_advice(const struct site *site, const char *user, double uid, bool may_ask,
                          bool *sure);
