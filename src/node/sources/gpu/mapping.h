/* Maps jobs to GPUs. What a job uses comes from the cgroups of the GPU's processes, and what it
 * holds from its scheduler's claims, checked against that use. */
#pragma once

#include "node/sources/gpu/holder.h"

/* Where a GPU process belongs. */
struct gpu_placement {
    bool found;      /* its cgroup could be read */
    struct job *job; /* NULL outside every job */
    bool mps_server; /* it works for its clients, whichever job it lives in */
};

typedef struct gpu_placement gpu_placer(int pid, void *data);

/* Fills each holder's job->gpus and JOB_GPUS. The placer's jobs must be among the holders. */
void gpu_map(const struct gpu_reading *reading, struct gpu_holder *holders, unsigned count,
             gpu_placer *place, void *data);
