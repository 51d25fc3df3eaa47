/* One point of a time series. */
#pragma once

#include "model/series.h"

/* Samples that are further apart than this many intervals have a gap between them. */
#define GAP_INTERVALS 2.5

/* A reading stands for the interval that ends at its time. */
struct series_point {
    double time, interval;
    struct reading reading;
    double peak; /* of the points that it aggregates, if any */
    /* A point that aggregates many stands for the span that ends at its time, of which the given
     * seconds were measured. Both are 0 for any other. */
    double span, seconds;
};
typedef void series_visit(const struct series_point *point, void *data);
