/* Downsamples series onto one grid of times, for charts. Each step has the mean and the peak of its
 * points, and is unknown where nothing was measured. */
#pragma once

#include "store/series/series.h"
#include "util/json.h"

struct grid {
    double start, step;
    unsigned points;
};

/* At most the given points, and no step below the sampling interval, which may be unknown. */
struct grid grid_between(double since, double until, unsigned points, double interval);

typedef struct downsampler downsampler_t;
downsampler_t *downsampler_new(struct grid grid);
void downsampler_free(downsampler_t *downsampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(downsampler_t, downsampler_free)

/* Takes a point of the current node; data is the downsampler. */
series_visit downsampler_add;

/* Adds the current node to the total of all nodes. With a name, its own series are kept too. */
void downsampler_end_node(downsampler_t *downsampler, const char *name);

/* The API's answer. */
json_t *downsampler_json(const downsampler_t *downsampler);
