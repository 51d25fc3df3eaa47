/* One point of a time series. */
#pragma once

#include "model/series.h"

/* A reading stands for the interval that ends at its time. */
struct series_point {
    double time, interval;
    struct reading reading;
    double peak; /* of the points that it aggregates, if any */
};
typedef void series_visit(const struct series_point *point, void *data);
