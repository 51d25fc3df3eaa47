#include "store/series/job_series.h"

#include <string.h>

#include "store/series/outline.h"
#include "util/number.h"

#define SINGLY_SHOWN_NODES 8

struct request {
    store_t *store;
    const job_sources_t *sources;
    const char *node;
    double kept_since;
};

/* With summed, the nodes that are not shown are read too, and all are added up. */
static void read_nodes(const struct request *self, bool summed, downsampler_t *downsampler)
{
    const struct grid *grid = downsampler_grid(downsampler);
    const job_sources_t *sources = self->sources;
    double since = fmax(grid->start, self->kept_since), until = grid_time(grid, grid->points + 1);
    bool all = !self->node && sources->nodes <= SINGLY_SHOWN_NODES;
    if (summed && !all)
        job_sources_sum(self->store, sources, since, until, downsampler);
    for (unsigned next = 0; next < sources->list->len;) {
        const char *name = g_array_index(sources->list, struct job_source, next).name;
        bool shown = all || g_strcmp0(name, self->node) == 0;
        job_sources_read_node(self->store, sources, &next, since, until,
                              shown ? downsampler : NULL);
        if (summed && all)
            downsampler_end_node(downsampler, name);
        else if (shown)
            downsampler_keep_node(downsampler, name);
    }
}

static json_t *answer(const downsampler_t *downsampler, bool is_outline)
{
    json_t *json = downsampler_json(downsampler);
    json_object_set_new(json, "outline", json_boolean(is_outline));
    return json;
}

/* The outline's own steps that overlap the grid, if that is finer. */
static struct grid no_finer_than(struct grid grid, const struct grid *own)
{
    if (grid.step >= own->step)
        return grid;
    double first = floor((grid.start - own->start) / own->step + 1e-4);
    double end = ceil((grid_time(&grid, grid.points) - own->start) / own->step - 1e-4);
    if (end - first > grid.points)
        return grid;
    return (struct grid){ grid_time(own, first), own->step, (unsigned)fmax(end - first, 1) };
}

static json_t *from_outline(const struct request *self, const outline_t *outline, struct grid grid,
                            bool is_all_there_is)
{
    g_autoptr(downsampler_t) downsampler = downsampler_new(no_finer_than(grid, &outline->grid));
    const struct grid *own = downsampler_grid(downsampler);
    outline_extend(self->store, outline, self->sources, self->kept_since,
                   grid_time(own, own->points), downsampler);
    downsampler_end_node(downsampler, NULL);
    read_nodes(self, false, downsampler);
    return answer(downsampler, is_all_there_is || own->step > grid.step);
}

/* Finds where the first step ends that begins at since or later. */
struct earliest {
    double since, end;
};

static void note_earliest(const struct series_point *point, void *data)
{
    struct earliest *earliest = data;
    if (point->time - point->span >= earliest->since)
        earliest->end = fmin(earliest->end, point->time);
}

/* A time-series server may forget sooner than --keep-series says, and that may have been raised. */
static bool lacks_its_start(const struct request *self, const outline_t *outline,
                            const downsampler_t *downsampler)
{
    const struct grid *grid = downsampler_grid(downsampler);
    struct earliest read = { -INFINITY, INFINITY };
    struct earliest outlined = { grid->start - 0.001, INFINITY };
    downsampler_each_whole(downsampler, note_earliest, &read);
    outline_each(self->store, outline, note_earliest, &outlined);
    if (isinf(read.end))
        return outlined.end - outline->grid.step < grid_time(grid, grid->points);
    return outlined.end < read.end - 2 * grid->step;
}

/* Whether the outline's steps are the grid's, or so short that little is moved between those. */
static bool is_as_good(const struct grid *own, const struct grid *grid)
{
    return 2 * own->step <= grid->step ||
           (own->step == grid->step && fabs(own->start - grid->start) < 0.001);
}

json_t *job_series_json(store_t *store, int64_t job, const job_sources_t *sources, struct grid grid,
                        const char *node)
{
    const struct request self = { store, sources, node,
                                  store->now - store->options->hub.keep_series };
    g_auto(outline_t) outline = outline_load(store, job, sources);
    bool reaches = outline.summary && outline.until > grid.start;
    if (reaches && grid.start < self.kept_since)
        return from_outline(&self, &outline, grid, true);
    if (reaches && sources->nodes >= MANY_NODES &&
        (is_as_good(&outline.grid, &grid) ||
         job_sources_are_slow(store, sources, grid.points * grid.step, grid.step)))
        return from_outline(&self, &outline, grid, false);
    g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
    read_nodes(&self, true, downsampler);
    if (reaches && lacks_its_start(&self, &outline, downsampler))
        return from_outline(&self, &outline, grid, true);
    return answer(downsampler, false);
}
