/* Searches for runs by a filter, or by a job id as users type it. */
#pragma once

#include "model/record/record.h"
#include "store/jobs/filter.h"
#include "store/store.h"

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
