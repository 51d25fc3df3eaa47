/* Keeps the command's time series in a fixed amount of memory, however long it runs. */
#pragma once

#include "model/series.h"
#include "util/json.h"

#define TIMELINE_POINTS 512

struct timeline_point {
    double sum, seconds, peak;
};

/* All zeros is an empty one. It lasts as long as its process. */
struct timeline {
    unsigned doublings; /* of the step */
    double length;
    struct timeline_point *points[SERIES_LIMIT]; /* NULL until a series has a reading */
};

/* Adds readings for the interval from the previous call to `until` seconds after the start. */
void timeline_add(struct timeline *self, double until, const GArray *readings);

/* As the hub's API gives a job's series. */
json_t *timeline_json(const struct timeline *self, double start);
