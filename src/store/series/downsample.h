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

static inline double grid_time(const struct grid *grid, double point)
{
    return grid->start + point * grid->step;
}

/* One step of one series. sum is of each value times its seconds. */
struct cell {
    double sum, seconds, peak;
};

struct line {
    char *node;
    struct reading name;
    double last_time;
    struct cell cells[];
};

typedef struct downsampler downsampler_t;
downsampler_t *downsampler_new(struct grid grid);
void downsampler_free(downsampler_t *downsampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(downsampler_t, downsampler_free)

/* Takes a point of the current node; data is the downsampler. */
series_visit downsampler_add;

/* Adds to the current node's series those of a cgroup that ran beside it, on the same grid. */
void downsampler_add_sibling(downsampler_t *downsampler, const downsampler_t *sibling);

/* Adds the current node to the total of all nodes. With a name, its own series are kept too. */
void downsampler_end_node(downsampler_t *downsampler, const char *name);

/* The same, but its series are only kept, and not added. */
void downsampler_keep_node(downsampler_t *downsampler, const char *name);

/* Adds a point that is already the sum over so many series of nodes or devices. */
void downsampler_add_sum(downsampler_t *downsampler, const struct series_point *sum, double count);

const struct grid *downsampler_grid(const downsampler_t *downsampler);

/* Of struct line: the series of the node that has not yet ended. */
const GPtrArray *downsampler_lines(const downsampler_t *downsampler);

/* Visits the series over all nodes, with a point for each step that is known. */
void downsampler_each_whole(const downsampler_t *downsampler, series_visit *visit, void *data);

/* The API's answer. */
json_t *downsampler_json(const downsampler_t *downsampler);
