/* Tracks the GPUs that the command uses and, inside a job, those that the job holds. */
#pragma once

#include "cli/run/energy.h"
#include "cli/run/own_job.h"
#include "cli/run/tree.h"
#include "model/job_usage/job_usage.h"

struct run_gpus {
    /* The caller sets these; own_job is NULL for a process tree. */
    struct job *job;
    struct tree *tree;
    struct own_job *own_job;
    struct energy *energy;

    struct gpu_monitor *monitor;
    double asked_at;
    bool awaits_last;    /* the command was on a GPU when it was last seen */
    bool ask_again;      /* the reading under way began before the command ended */
    bool unplaced;       /* a GPU process was not in our /proc, and may be the command's */
    GHashTable *present; /* the seconds for which the command was on a device, by its label */
};

void run_gpus_start(struct run_gpus *self, struct event_base *base, struct workers *workers,
                    root *node, const struct options *options);

/* For each sample, with the seconds since the one before. Asks for a reading if one is due. */
void run_gpus_sample(struct run_gpus *self, double elapsed, bool last);
bool run_gpus_busy(const struct run_gpus *self);

/* No scheduler allocates GPUs to a process tree, so it counts as having held the GPUs that it used,
 * for its whole run. */
void run_gpus_complete(const struct run_gpus *self, struct job_usage *usage);
