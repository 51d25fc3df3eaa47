/* A plot's axis: maps values to positions on the page, and chooses round numbers for ticks. */
#pragma once

#include <stdbool.h>

#include "util/units.h"

#define AXIS_TICK_LIMIT 200

struct axis {
    double low, high; /* values */
    double from, to;  /* their places */
    bool logarithmic;
    int count;
    double ticks[AXIS_TICK_LIMIT];
};

double axis_place(const struct axis *axis, double value);

/* The smallest of 1, 2, 5, 10, 20... (or 0.5, 0.2...) that is at least this. */
double axis_round_step(double least);

/* Ticks at the multiples of step that lie in the range. */
void axis_tick_every(struct axis *axis, double step);

/* At most about this many ticks at round values. */
void axis_tick_round(struct axis *axis, int most);

/* A number of so many significant digits, without an exponent. */
struct short_text axis_number(double value, int digits);

/* A tick's number. On a linear axis all have the same decimals. */
struct short_text axis_label(const struct axis *axis, int tick);
