/* One question to a scheduler, with its answer. It owns all that it touches, so that a worker that
 * is stuck with it can be left behind. */
#pragma once

#include "scheduler/accounting.h"
#include "scheduler/scheduler.h"
#include "store/accounting/comparisons.h"
#include "store/accounting/open_runs.h"

enum poll_request_kind {
    POLL_REQUEST_RECENT,   /* what has ended since the last of these, and perhaps what is running */
    POLL_REQUEST_OPEN,     /* open runs, by their ids */
    POLL_REQUEST_WINDOW,   /* a part of a period that is being compared or imported */
    POLL_REQUEST_UNLISTED, /* asks nothing: the end of a requested comparison */
};

typedef struct poll_request {
    enum poll_request_kind kind;
    const struct scheduler *scheduler;
    char *cluster; /* in place of the scheduler's name for it, or NULL */
    struct accounting_query query;
    struct open_batch batch;
    struct comparison comparison;
    bool arrays_wait; /* by the list that is stored */

    struct accounting_answer answer;
    char *arrays; /* the ids of those in the queue, each between blanks; or NULL if not asked for */
    GError *error;
    double took; /* seconds */

    unsigned stored, news; /* of the verdicts */
} poll_request_t;

struct poll_request *poll_request_new(enum poll_request_kind kind,
                                      const struct scheduler *scheduler,
                                      const struct options *options);
void poll_request_free(struct poll_request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(poll_request_t, poll_request_free)

/* Sets the answer or the error. It blocks. */
void poll_request_ask(struct poll_request *request);

/* Stores the next few verdicts. True once all are stored. */
bool poll_request_store_some(struct poll_request *request, store_t *store);
