/* What to ask one scheduler next, and what to make of its answer.
 *
 * Recent jobs always come first. Between two rounds of those there is room for one question about
 * open runs, and for windows of the periods that are being compared. The scheduler is given a rest
 * after each of these, in proportion to the time that it took. */
#pragma once

#include "hub/accounting/request.h"
#include "hub/accounting/window_size.h"

/* A scheduler's database learns of a job's end some time after it. */
#define OVERLAP_SECONDS 600

/* What must outlast the hub, or be known to other hubs, is in the store instead. */
struct poll_plan {
    const struct scheduler *scheduler;
    const struct options *options;
    double recent_ended, recent_due, running_due, reach_due, rest_due; /* on the steady clock */
    double recent_asked;     /* when the last round that was answered began */
    double reach;            /* how many seconds back a round can ask within the deadline */
    double incomplete_since; /* from when on the rounds have lacked something; or unknown */
    double incomplete_pause; /* before the last window that lacked something is asked for again */
    bool failing;            /* the last round failed */
    bool resumed;            /* the last round was not this hub's */
    bool forgets;            /* as in struct accounting_answer */
    bool open_asked;         /* since the last round */
    bool comparing;          /* the last errand beside the rounds was a comparison's */
    struct window_size window_size;
    struct job_place place; /* see findings_add_unlisted */
};

void poll_plan_init(struct poll_plan *plan, const struct scheduler *scheduler,
                    const struct options *options);

/* For the hub whose turn it is. NULL if nothing is due. */
struct poll_request *poll_plan_plan(struct poll_plan *plan, store_t *store);

/* Stores some of what has come of an errand, be it a failure. True once all is stored. */
bool poll_plan_store(struct poll_plan *plan, store_t *store, struct poll_request *request);

/* After that, or after the store has failed. */
void poll_plan_conclude(struct poll_plan *plan, const struct poll_request *request, bool stored);

/* The seconds until it is worth planning again. idle says that the last plan found nothing. */
double poll_plan_wait(const struct poll_plan *plan, bool idle);

/* Up to when any hub has heard of this scheduler's jobs; unknown if none ever has. */
double poll_plan_asked_until(store_t *store, const struct scheduler *scheduler);

/* As an errand's arrays, in a new string; or NULL. */
char *poll_plan_queued_arrays(store_t *store, const struct scheduler *scheduler);
