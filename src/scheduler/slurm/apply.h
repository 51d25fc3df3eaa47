/* Applies advice to a job script for sbatch. */
#pragma once

#include "scheduler/script/script.h"

bool slurm_apply(struct script *script, const struct script *advice, const char *remove,
                 GError **error);
