/* Series on one grid of times, for charts: each step has the mean and the peak of its points, and
 * is unknown where nothing was measured. */
#pragma once

#include "store/series/series.h"
#include "util/json.h"

struct grid {
    double start, step;
    unsigned points;
};

/* At most the given points, and no step below the sampling interval, which may be unknown. */
struct grid grid_between(double since, double until, unsigned points, double interval);

typedef struct thinning thinning_t;
thinning_t *thinning_new(struct grid grid);
void thinning_free(thinning_t *thinning);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(thinning_t, thinning_free)

/* Takes a point of the current node; data is the thinning. */
series_visit thinning_add;

/* Adds the current node to the whole. With a name, its own series are kept too. */
void thinning_end_node(thinning_t *thinning, const char *name);

/* The API's answer. */
json_t *thinning_json(const thinning_t *thinning);
