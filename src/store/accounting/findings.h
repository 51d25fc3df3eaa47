/* What comparing a period with the scheduler shows: both sides' jobs and held hours, and each run
 * on which they differ. The hub's side is taken from the stored charges, which usage adds up. */
#pragma once

#include "model/accounting_entry.h"
#include "store/jobs/search.h"
#include "util/json.h"

/* The numbers of these enums are stored for an hour only. */
enum cause {
    /* The comparison has mended these. */
    CAUSE_MISSING,
    CAUSE_OPEN,
    CAUSE_OWNER,
    CAUSE_TIMES,
    CAUSE_SIZE,
    /* These remain. */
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
    SIDE_BEFORE, /* the hub, as it was found */
    SIDE_AFTER,
    /* The runs of these two are on no other side. */
    SIDE_FORGOTTEN, /* closed by a scheduler that keeps no history */
    SIDE_ELSEWHERE, /* of another cluster that shares the hub */
    SIDE_COUNT
};

enum tally { TALLY_JOBS, TALLY_CPU_SECONDS, TALLY_GPU_SECONDS, TALLY_COUNT };

/* Zeroed at first. */
struct findings {
    double sides[SIDE_COUNT * TALLY_COUNT];
    double causes[CAUSE_COUNT]; /* how many runs differ for each */
    /* What the records of the scheduler's runs call their cluster, each name between bars. */
    char clusters[WIRE_TEXT_LIMIT];
    char incomplete[WIRE_TEXT_LIMIT]; /* as in struct accounting_answer, of any window */
};
extern const struct wire_layout findings_layout;

struct comparison;

/* Stores a verdict as runs_store_verdict does, and adds its run to the comparison's findings unless
 * it is there already. */
void findings_add_accounting_entry(store_t *store, struct comparison *comparison,
                                   struct accounting_entry *accounted);

/* After the last window: adds some more of the period's runs that the scheduler did not list. The
 * place is zeroed at first, and is moved on. False once there are no more. */
bool findings_add_unlisted(store_t *store, struct comparison *comparison, bool forgets,
                           struct job_place *place);

/* Adds the sides, the causes and the differences to an object. */
void findings_put_json(store_t *store, const struct comparison *comparison, json_t *object);
