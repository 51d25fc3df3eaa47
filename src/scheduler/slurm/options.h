/* Parses the options of sbatch and srun that advice can change, and their values. */
#pragma once

#include "scheduler/script/script.h"

extern const struct script_syntax slurm_syntax;

/* "gpu:a100:2", "gres/gpu=2" or "gres:gpu" gives what follows the name; another resource NULL. */
const char *slurm_after_gpu(const char *item);

/* A list such as "gpu:2,scratch:10", which may be NULL, less its GPUs, as a new string. */
char *slurm_without_gpus(const char *list);

/* How many GPUs the option asks for: 0 if it is about something else, unknown for a variable. */
double slurm_gpus_in(const char *name, const char *value);

/* A binding by number or count may name CPUs or GPUs that the job no longer has. */
bool slurm_binds_by_number(const char *binding);

/* Sets the error for a job whose tasks would lose the GPUs that each has to itself. */
bool slurm_refuse_bound_gpus(const struct script *script, const struct script_option *option,
                             GError **error);
