/* Tracks the GPUs that the command uses and, inside a job, those that the job holds. */
#pragma once

#include "cli/run/own_job.h"
#include "cli/run/tree.h"
#include "model/job_usage/job_usage.h"

struct run_gpus {
    /* The caller sets these; own_job is NULL for a process tree. */
    struct job *job;
    struct tree *tree;
    struct own_job *own_job;

    bool unplaced;       /* a GPU process was not in our /proc, and may be the command's */
    GHashTable *present; /* the seconds for which the command was on a device, by its label */
};

/* Fills the job's GPUs from a new reading. */
void run_gpus_map(struct run_gpus *self, const struct gpu_reading *reading);

/* For each sample, with the seconds since the one before. */
void run_gpus_sample(struct run_gpus *self, double elapsed);

/* No scheduler allocates GPUs to a process tree, so it counts as having held the GPUs that it used,
 * for its whole run. */
void run_gpus_complete(const struct run_gpus *self, const struct gpu_reading *reading,
                       struct job_usage *usage);
