/* The charges of ended runs, summed up by day, so that a month's usage costs the same however many
 * jobs it had. A row's labels and its amounts are each one column of bytes, so another of either
 * needs no migration: older rows just do not know it. */
#pragma once

#include "store/jobs/search.h"
#include "store/usage/charge.h"

/* What usage can be told apart by. Texts are NULL if unknown. */
typedef struct labels {
    char *cluster, *user, *account, *queue, *gpu_model;
    double uid;
    uint64_t energy_marks;
} labels_t;

/* Those of one of a charge's lines, whose texts they borrow. */
struct labels labels_of_line(const struct charge *charge, unsigned line);

/* Totals are whole thousandths, and all of these wrap around, so what is taken back cancels
 * exactly. As bytes it is their zigzags as varints, in this order. */
#define SUM_SCALE 1000
struct sum {
    uint64_t lines;            /* of charges */
    uint64_t started, carried; /* runs that began on the day, and before it */
    struct {
        uint64_t lines; /* that know it */
        uint64_t total;
    } amounts[AMOUNT_COUNT];
};

/* With a sign of -1 it subtracts. */
void sum_add(struct sum *into, const struct sum *more, int sign);
uint64_t sum_steps(double thousandths);

/* Unknown if none of its lines knows it. */
double sum_amount(const struct sum *sum, enum amount amount);

/* Visits what a charge has of each day and each of its lines, if it is booked. */
typedef void day_visit(int64_t day, const struct labels *labels, const struct sum *sum, void *data);
void sums_split(const store_t *store, const struct charge *charge, day_visit *visit, void *data);

/* Takes one charge back and books another, in the caller's JOBS_LOCK. The latter may be NULL. */
void sums_rebook(store_t *store, const struct charge *old, const struct charge *charge);

/* A day_visit that adds to the store, which is its data. */
void sums_add(int64_t day, const struct labels *labels, const struct sum *sum, void *data);

/* Visits the sum of each set of labels over the days in [since, until). Runs that were carried into
 * the day `first` count as started. It may leave out what the filter's scope, user and account do.
 */
typedef void sum_visit(const struct labels *labels, const struct sum *sum, void *data);
void sums_each(store_t *store, const struct job_filter *filter, int64_t since, int64_t until,
               int64_t first, sum_visit *visit, void *data);
