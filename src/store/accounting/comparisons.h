/* Queues the periods in which our records are to be compared with a scheduler's accounting.
 *
 * The queue is in the store, so any hub can add to it, the hub that polls the scheduler does the
 * work, and another hub can take over. A comparison goes back through its period one window at a
 * time, and corrects the records. One that an admin requested also keeps its findings: see
 * store/accounting/findings.h. */
#pragma once

#include "store/store.h"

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

typedef struct comparison {
    int64_t id;
    char *scheduler;
    double since, until;
    double reached; /* runs that ended after this are done; unknown before the first window */
    double due;     /* if requested: when it was requested, or last made progress */
    int repeats;    /* how many more times it is to be done */
    bool requested;
    struct findings findings;
    double finished; /* unknown until then; only a requested one is kept afterwards */
    char *failure;
} comparison_t;

void comparison_clear(struct comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(comparison_t, comparison_clear)

/* Queues a comparison with findings, and returns its id; or 0 if too many are waiting. Once its
 * `finished` is known, the period agrees with the scheduler except as the findings say. */
int64_t comparisons_request(store_t *store, const char *scheduler, double since, double until,
                            GError **error);

/* Queues a comparison without findings. It may be merged with an overlapping one that has not
 * begun. */
void comparisons_schedule(store_t *store, const char *scheduler, double since, double until,
                          double due, int repeats);

/* These fill a comparison that is cleared or zeroed, and are false if there is none. The next is
 * the oldest request, or else the one that has been due for longest. */
bool comparisons_load(store_t *store, int64_t id, struct comparison *comparison);
bool comparisons_next(store_t *store, const char *scheduler, struct comparison *comparison);

void comparisons_save(store_t *store, const struct comparison *comparison);
void comparisons_remove(store_t *store, int64_t id);

/* Marks all unfinished requests as failed. */
void comparisons_fail_requests(store_t *store, const char *scheduler, const char *failure);

/* Deletes requests that finished over an hour ago, a limited number of rows per call. */
void comparisons_expire(store_t *store);
