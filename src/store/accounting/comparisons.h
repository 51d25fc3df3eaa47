/* Periods that are to be compared with what a scheduler remembers. They are kept in the store, so
 * any hub can order one, the hub that asks the scheduler does it, and another can carry on.
 *
 * A comparison goes back through its period in windows. All of them mend the records. One that was
 * requested also keeps its findings: see store/accounting/findings.h. */
#pragma once

#include "store/accounting/findings.h"

typedef struct comparison {
    int64_t id;
    char *scheduler;
    double since, until;
    double reached; /* what ended after this is done; unknown before the first window */
    double due;     /* of a requested one: when it was requested, or last got on */
    int repeats;    /* how often it is to be done again */
    bool requested;
    struct findings findings;
    double finished; /* unknown until then. Only a requested one is kept afterwards */
    char *failure;
} comparison_t;

void comparison_clear(struct comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(comparison_t, comparison_clear)

/* Orders a comparison with findings, and returns its id; or 0 if too many are waiting. Once its
 * `finished` is known, the period agrees with the scheduler as far as the findings say. */
int64_t comparisons_request(store_t *store, const char *scheduler, double since, double until,
                            GError **error);

/* Orders one that only mends. It may be joined to another that has not begun. */
void comparisons_schedule(store_t *store, const char *scheduler, double since, double until,
                          double due, int repeats);

/* These fill a comparison that is cleared or zeroed, and are false if there is none. The next is
 * the oldest request, or else the one that has been due for longest. */
bool comparisons_load(store_t *store, int64_t id, struct comparison *comparison);
bool comparisons_next(store_t *store, const char *scheduler, struct comparison *comparison);

void comparisons_save(store_t *store, const struct comparison *comparison);
void comparisons_remove(store_t *store, int64_t id);

/* Ends all requests that are not finished. */
void comparisons_fail_requests(store_t *store, const char *scheduler, const char *failure);

/* Removes some of what is left of requests that were finished a while ago. */
void comparisons_expire(store_t *store);
