/* Advice put into a script for sbatch. */
#pragma once

#include "scheduler/script.h"

extern const struct script_syntax slurm_syntax;
bool slurm_apply(struct script *script, const struct script *advice, const char *remove,
                 GError **error);
