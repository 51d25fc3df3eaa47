/* Adds up the resources that jobs held and used in a period. */
#pragma once

#include "store/jobs/search.h"
#include "store/usage/charge.h"

enum usage_key {
    USAGE_BY_USER,
    USAGE_BY_ACCOUNT,
    USAGE_BY_QUEUE,
    USAGE_BY_GPU_MODEL,
    USAGE_KEY_COUNT
};
extern const char *const usage_key_names[USAGE_KEY_COUNT + 1];

struct usage_row {
    char *name; /* empty if unknown */
    int64_t jobs;
    double amounts[AMOUNT_COUNT]; /* each over the jobs for which it is known */
    uint64_t energy_marks;
};

/* Adds every field but the name. */
void usage_row_add(struct usage_row *into, const struct usage_row *more);

/* Of struct usage_row, in no order. Of the filter it takes the scope, the period, which must be
 * known, and cluster, user, account and queue. */
GPtrArray *usage_sum(store_t *store, const struct job_filter *filter, enum usage_key key);

/* Whether any run in the scope has this name in a text column of the table jobs. */
bool usage_has_name(store_t *store, const struct scope *scope, const char *column,
                    const char *name);

/* All names that the scope's runs have in such a column, sorted. It reads each of those runs. */
GPtrArray *usage_names(store_t *store, const struct scope *scope, const char *column);
