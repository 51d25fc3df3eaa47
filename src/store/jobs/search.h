/* Searches for runs by a filter, or by a job id as users type it. */
#pragma once

#include "model/record/record.h"
#include "store/store.h"

/* Whose jobs the caller may see. Other jobs are treated as if they did not exist. */
struct scope {
    bool all;
    char *user;     /* or NULL */
    double uid;     /* of that user; unknown if the hub's machine has no such account */
    GStrv accounts; /* or NULL */
};
/* A login name can pass to another person, so the uids must agree too, where both are known. */
bool scope_includes(const struct scope *scope, const char *user, double uid, const char *account);
/* Adds " AND ..." for a table with the columns user_name, uid and account. */
void scope_restrict(const struct scope *scope, sql_draft *draft);

/* A NULL text and an unknown number let everything through. */
typedef struct job_filter {
    const struct scope *scope;
    const char *cluster, *scheduler, *user, *account, *queue, *node, *array, *search;
    GStrv states;
    double since, until; /* it ran at some time in [since, until) */
    double run;
} job_filter_t;

static inline void job_filter_clear(struct job_filter *filter)
{
    g_strfreev(filter->states);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(job_filter_t, job_filter_clear)

enum job_order { ORDER_START, ORDER_WASTE, ORDER_IDLE, ORDER_WALL, ORDER_ENERGY, ORDER_COUNT };
extern const char *const job_order_names[ORDER_COUNT + 1];

/* A position in a list that is sorted by descending value. */
struct job_place {
    double value;
    int64_t job;
};

/* Up to limit places after the given one, which may be NULL. */
GArray *search_jobs(store_t *store, const struct job_filter *filter, enum job_order order,
                    const struct job_place *after, unsigned limit);

struct job_match {
    int64_t job; /* 0 if nothing matches; of a whole array, its latest element */
    unsigned runs;
    bool whole_array;
};

/* Finds the latest run of an id in any spelling: 1011, 1010_1, 11.batch, or an array's id. homes
 * is NULL or a set that owns its strings. It gets the cluster and the scheduler of every run that
 * the id can mean, separated by a newline. */
struct job_match search_id(store_t *store, const char *id, const struct job_filter *filter,
                           GHashTable *homes);

/* The whole array that a record is an element of, with the nodes of its largest element. */
struct record *search_array(store_t *store, const struct record *element,
                            const struct scope *scope);

/* The earliest start that a job which was still running at the given time can have. */
double search_earliest_start(store_t *store, double time);
