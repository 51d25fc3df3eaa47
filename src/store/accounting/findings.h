/* Collects the results of comparing a period with the scheduler: each side's jobs and held hours,
 * and each run on which they differ. The hub's side comes from the stored charges, which are also
 * what usage reports add up. */
#pragma once

#include "model/accounting_entry.h"
#include "store/jobs/search.h"
#include "util/json.h"

/* The numbers of these enums are stored, but only for an hour. */
enum cause {
    /* The comparison has corrected differences with these causes. */
    CAUSE_MISSING,
    CAUSE_OPEN,
    CAUSE_OWNER,
    CAUSE_TIMES,
    CAUSE_SIZE,
    /* Differences with these causes remain. */
    CAUSE_RUNAWAY,
    CAUSE_LATE,
    CAUSE_GPU_PARTS,
    CAUSE_UNCOUNTED,
    CAUSE_GARBLED,
    CAUSE_UNKNOWN,
    CAUSE_PURGED,
    CAUSE_COUNT
};

enum side {
    SIDE_SCHEDULER,
    SIDE_BEFORE, /* the hub before the corrections */
    SIDE_AFTER,
    /* Runs that count on one of these two sides count on no other. */
    SIDE_FORGOTTEN, /* closed by a scheduler that keeps no history */
    SIDE_ELSEWHERE, /* of another cluster that shares the hub */
    SIDE_COUNT
};

enum tally { TALLY_JOBS, TALLY_CPU_SECONDS, TALLY_GPU_SECONDS, TALLY_COUNT };

/* Zeroed at first. */
struct findings {
    double sides[SIDE_COUNT * TALLY_COUNT];
    double causes[CAUSE_COUNT]; /* how many runs differ for each */
    /* The cluster names in the records of the scheduler's runs, each between bars. */
    char clusters[WIRE_TEXT_LIMIT];
    char incomplete[WIRE_TEXT_LIMIT]; /* as in struct accounting_answer, of any window */
};
extern const struct wire_layout findings_layout;

struct comparison;

/* Stores an entry as runs_store_accounting_entry does, and adds its run to the comparison's
 * findings unless it is there already. */
void findings_add_accounting_entry(store_t *store, struct comparison *comparison,
                                   struct accounting_entry *accounted);

/* Call after the last window. Adds the next batch of the period's runs that the scheduler did not
 * list. place is a cursor that starts zeroed. Returns false once there are no more. */
bool findings_add_unlisted(store_t *store, struct comparison *comparison, bool forgets,
                           struct job_place *place);

/* Adds the sides, the causes and the differences to an object. */
void findings_put_json(store_t *store, const struct comparison *comparison, json_t *object);
