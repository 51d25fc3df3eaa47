/* A curve records when a session used its resources. It has the running totals at a few moments,
 * the knots, between which they rise evenly. A sample becomes a knot only if the line would
 * otherwise miss an earlier one by more than half of a mean sample's use. So a steady job has few
 * knots, however long it runs.
 *
 * As bytes it is varints: the count of values, the count of knots, and each knot's time and values
 * in thousandths, as the zigzag of the change. Then come the bounds of each value's slope, as the
 * bits of a float plus 1, or 0 for none. */
#pragma once

#include "model/job_usage/job_usage.h"

/* In CPU-seconds, card-seconds and joules. These numbers are stored: add at the end only. */
enum curve_value {
    CURVE_CPU_USED, /* the kernel's count, so it includes the time before the session */
    CURVE_GPU_MEASURED,
    CURVE_GPU_USED,
    CURVE_ENERGY,
    CURVE_VALUE_COUNT
};

struct knot {
    double time, values[CURVE_VALUE_COUNT];
};

/* A job usage's totals at its last sample. Those that are unknown are 0. */
struct knot knot_of(const struct job_usage *usage);

/* With this many knots a curve is full. */
#define CURVE_KNOTS 32

struct curve {
    unsigned count;
    struct knot knots[CURVE_KNOTS + 2];
    /* A line from the last knot with a slope between these passes close to all samples since. */
    float least[CURVE_VALUE_COUNT], most[CURVE_VALUE_COUNT];
};

/* Does nothing unless the knot is later than the last one. */
void curve_add_knot(struct curve *curve, const struct knot *knot);

/* Extends a curve that is not full from one sample of the job usage to the next. */
void curve_extend(struct curve *curve, const struct job_usage *usage, const struct knot *last,
                  const struct knot *next, double interval);

/* Drops all knots but the last. */
void curve_restart(struct curve *curve);

/* A value at a time from the first knot on. */
double curve_value_at(const struct curve *curve, enum curve_value value, double time);

GBytes *curve_encode(const struct curve *curve);
/* No bytes give no knots. False if they are damaged. */
bool curve_decode(const void *bytes, size_t size, struct curve *curve);
