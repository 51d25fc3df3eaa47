/* With PrivateData=jobs, Slurm shows other users' jobs only to root, SlurmUser and operators. */
#pragma once

#include "scheduler/manager.h"

bool slurm_hides_jobs(const struct site *site);

char *slurm_access_advice(const struct site *site, const char *user, double uid, bool may_ask,
                          bool *sure);
