/* Sums up the charges of ended runs by day, so that a month's usage takes the same time to read
 * however many jobs it had. A row's labels and its amounts are each one column of bytes, so a new
 * label or amount needs no migration: it is just unknown in older rows. */
#pragma once

#include "store/jobs/search.h"
#include "store/usage/charge.h"

/* What usage can be grouped and filtered by. Texts are NULL if unknown. */
typedef struct labels {
    char *cluster, *user, *account, *queue, *gpu_model;
    double uid;
    uint64_t energy_marks;
} labels_t;

/* The labels of one of a charge's lines. They borrow the charge's strings. */
struct labels labels_of_line(const struct charge *charge, unsigned line);

/* Totals are whole thousandths, and all fields wrap around, so subtracting a charge cancels it
 * exactly. The fields are stored in this order, as zigzag varints. */
#define SUM_SCALE 1000
struct sum {
    uint64_t lines;            /* of charges */
    uint64_t started, carried; /* runs that began on the day, and before it */
    struct {
        uint64_t lines; /* in which the amount is known */
        uint64_t total;
    } amounts[AMOUNT_COUNT];
};

/* With a sign of -1 it subtracts. */
void sum_add(struct sum *into, const struct sum *more, int sign);
uint64_t sum_steps(double thousandths);

/* Unknown if the amount is unknown in all of the sum's lines. */
double sum_amount(const struct sum *sum, enum amount amount);

/* Splits a booked charge by day and by line, and visits each result. */
typedef void day_visit(int64_t day, const struct labels *labels, const struct sum *sum, void *data);
void sums_split(const store_t *store, const struct charge *charge, day_visit *visit, void *data);

/* Subtracts old and adds charge, which may be NULL. The caller must hold JOBS_LOCK. */
void sums_rebook(store_t *store, const struct charge *old, const struct charge *charge);

/* A day_visit that adds to the store, which is its data. */
void sums_add(int64_t day, const struct labels *labels, const struct sum *sum, void *data);

/* Visits the sum of each set of labels over the days in [since, until). Runs that were carried into
 * the day `first` count as started. It may skip sums that the filter's scope, user or account
 * exclude, but the caller must still check. */
typedef void sum_visit(const struct labels *labels, const struct sum *sum, void *data);
void sums_each(store_t *store, const struct job_filter *filter, int64_t since, int64_t until,
               int64_t first, sum_visit *visit, void *data);
