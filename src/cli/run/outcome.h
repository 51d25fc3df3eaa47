/* Turns the measurements into the printed report, the JSON file and the hub's record. */
#pragma once

#include "cli/run/own_job.h"
#include "cli/run/timeline.h"
#include "model/record/record.h"

struct outcome {
    struct job_usage *usage; /* with its start and end set */
    struct timeline timeline;
    const struct own_job *own_job; /* NULL for a process tree */
    int status;                    /* as from wait(2) */
    unsigned left_running;         /* processes that have outlived the command */
};

void outcome_deliver(struct outcome *self, const struct site *site, const struct options *options);
