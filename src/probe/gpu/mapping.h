/* Joins jobs and GPUs. What a job holds comes from its scheduler's claims, and what it uses from
 * the cgroups of the GPU's processes; neither is inferred from the other. */
#pragma once

#include "model/claim.h"

struct gpu_holder {
    struct job *job;
    const GArray *claims;
    bool claims_complete;
    bool may_use_any;     /* so it never trespasses */
    bool seen_by_reading; /* it was there before the reading, so the reading's use can be its own */
};

/* Where a GPU process belongs. */
struct gpu_placement {
    bool found;      /* its cgroup could be read */
    struct job *job; /* NULL outside every job */
    bool mps_server; /* it works for its clients, whichever job it lives in */
};

typedef struct gpu_placement gpu_placer(int pid, void *data);

/* Fills each holder's job->gpus and JOB_GPUS. The placer's jobs must be among the holders. */
void gpu_map(const struct gpu_reading *reading, const struct gpu_holder *holders, unsigned count,
             gpu_placer *place, void *data);
