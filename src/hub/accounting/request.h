/* One question to a scheduler, with its answer. It owns all that it touches, so that a worker that
 * is stuck with it can be left behind. */
#pragma once

#include "scheduler/accounting.h"
#include "scheduler/scheduler.h"
#include "store/accounting/comparisons.h"
#include "store/accounting/open_runs.h"

enum errand_kind {
    ERRAND_RECENT,   /* what has ended since the last of these, and perhaps what is running */
    ERRAND_OPEN,     /* open runs, by their ids */
    ERRAND_WINDOW,   /* a part of a period that is being compared or imported */
    ERRAND_UNLISTED, /* asks nothing: the end of a requested comparison */
};

typedef struct errand {
    enum errand_kind kind;
    const struct manager *manager;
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
} errand_t;

struct errand *errand_new(enum errand_kind kind, const struct manager *manager,
                          const struct options *options);
void errand_free(struct errand *errand);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(errand_t, errand_free)

/* Sets the answer or the error. It blocks. */
void errand_ask(struct errand *errand);

/* Stores the next few verdicts. True once all are stored. */
bool errand_store_some(struct errand *errand, store_t *store);
