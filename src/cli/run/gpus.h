/* The GPUs that the command uses and, inside a job, those that the job holds. */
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
    bool awaits_last; /* the command was on a GPU when it was last seen */
    bool ask_again;   /* the reading under way began before the command ended */
    bool unplaced;    /* a GPU has had a process that we cannot see, which may be the command's */
    GHashTable *present; /* the seconds for which the command was on a device, by its label */
};

void run_gpus_start(struct run_gpus *self, struct event_base *base, struct workers *workers,
                    root *node, const struct options *options);

/* For each sample, with the seconds since the one before. Asks for a reading if one is due. */
void run_gpus_sample(struct run_gpus *self, double elapsed, bool last);
bool run_gpus_busy(const struct run_gpus *self);

/* Nobody has handed a process tree any GPU, so it counts as having had those that it used, for all
 * of its time. */
void run_gpus_complete(const struct run_gpus *self, struct job_usage *usage);
