/* Restores from a job's steps what slurmdbd loses of the job's own row while it is down:
 *
 * - A job that is suspended and then requeued loses its start, which its first step has.
 * - A job that is resized loses its first size, which its extern step keeps.
 *
 * Each function takes an array of struct slurm_run. */
#pragma once

#include "scheduler/slurm/accounting/sacct.h"

#define STEP_FIELDS "JobIDRaw,Start%32,AllocTRES,NodeList"

struct step_repair {
    bool (*is_needed)(const struct slurm_run *run);
    void (*take)(struct slurm_run *run, char *const *step_fields);
};

/* The second needs the rows to be linked: see pieces.h. */
extern const struct step_repair lost_starts, lost_sizes;

/* steps is sacct's output of STEP_FIELDS. */
void steps_repair(const struct step_repair *repair, GPtrArray *runs, const char *steps);

/* A row that has neither a start nor a step is of a job that was never launched. */
void steps_drop_unlaunched(GPtrArray *runs);
