/* One sum of charges, and the labels that it is kept under. */
#pragma once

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

typedef void day_visit(int64_t day, const struct labels *labels, const struct sum *sum, void *data);
