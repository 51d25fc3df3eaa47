/* Serves the time series of a job, a node or the cluster. */
#include "hub/api/routes.h"

#include "store/nodes/nodes.h"
#include "store/series/job_series.h"
#include "store/series/rollups.h"
#include "util/error.h"
#include "util/number.h"

#define POINT_LIMIT 5000
#define DEFAULT_SPAN_SECONDS 86400

/* The grid for the call's period, limited to since and until, between which there is data. */
static bool read_grid(const struct call *call, double since, double until, double interval,
                      struct grid *grid, GError **error)
{
    g_auto(job_filter_t) filter;
    double points = 500;
    if (!call_filter(call, &filter, error) ||
        !call_count(call, "points", 1, POINT_LIMIT, &points, error))
        return false;
    until = fmin(until, filter.until);
    since = known(since) ? fmax(since, filter.since)
                         : known_or(filter.since, until - DEFAULT_SPAN_SECONDS);
    *grid = grid_between(since, until, (unsigned)points, interval);
    return true;
}

bool route_job_series(struct call *call, GError **error)
{
    struct job_match match;
    if (!call_find_job(call, &match, NULL, error))
        return false;
    store_t *store = call->store;
    int64_t job = match.whole_array ? 0 : match.job;
    g_auto(job_sources_t) sources = job_sources_load(store, job);
    struct grid grid;
    return read_grid(call, known_or(sources.start, store->now), known_or(sources.end, store->now),
                     sources.interval, &grid, error) &&
           call_answer(call, job_series_json(store, job, &sources, grid, call_text(call, "node")));
}

static bool answer_with_own(struct call *call, int64_t node, const char *name, double interval,
                            GError **error)
{
    struct grid grid;
    if (!read_grid(call, UNKNOWN, call->store->now, interval, &grid, error))
        return false;
    g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
    double kept_since = call->store->now - call->store->options->hub.keep_series;
    rollups_read(call->store, (struct series_source){ .node = node }, fmax(grid.start, kept_since),
                 grid_time(&grid, grid.points + 1), call->store->now, downsampler);
    downsampler_end_node(downsampler, name);
    return call_answer(call, downsampler_json(downsampler));
}

bool route_node_series(struct call *call, GError **error)
{
    const struct stored_node *node = nodes_by_name(call->store, call->subject);
    if (!node)
        return fail_as(error, ERROR_NOT_FOUND, "no node %s has reported", call->subject);
    return answer_with_own(call, node->id, call->subject, node->state->values[MESSAGE_INTERVAL],
                           error);
}

bool route_cluster_series(struct call *call, GError **error)
{
    return answer_with_own(call, CLUSTER_NODE, NULL, 1, error);
}
