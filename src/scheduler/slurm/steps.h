/* Fits the srun commands of a script into the job that its advice asks for. */
#pragma once

#include "scheduler/script/script.h"

/* What a script's #SBATCH lines ask for. The CPUs of a task are unknown unless it names them. */
struct slurm_shape {
    double nodes, tasks, cpus_per_task;
};
struct slurm_shape slurm_shape_of(const struct script *script);

/* Call once the advice is applied to the #SBATCH lines; before is what they asked for until
 * then. */
bool slurm_fit_steps(struct script *script, const struct script *advice,
                     const struct slurm_shape *before, GError **error);
