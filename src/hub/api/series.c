/* Serves the time series of a job, a node or the cluster. */
#include "hub/api/routes.h"

#include <string.h>

#include "store/jobs/jobs.h"
#include "store/nodes/nodes.h"
#include "store/series/downsample.h"
#include "util/error.h"
#include "util/number.h"

#define POINT_LIMIT 5000
#define SINGLY_SHOWN_NODES 8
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

static void read_source(const struct call *call, struct series_source source,
                        const struct grid *grid, downsampler_t *downsampler)
{
    store_t *store = call->store;
    source.step = grid->step;
    double kept_since = store->now - store->options->hub.keep_series;
    store->series->read(store, source, fmax(grid->start, kept_since),
                        grid->start + (grid->points + 1) * grid->step, downsampler_add,
                        downsampler);
}

bool route_job_series(struct call *call, GError **error)
{
    struct job_match match;
    if (!call_find_job(call, &match, NULL, error))
        return false;
    g_autoptr(GArray) node_ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GPtrArray) usages =
        jobs_load_usages(call->store, match.whole_array ? 0 : match.job, node_ids);
    const int64_t *nodes = (const int64_t *)node_ids->data;
    double start = UNKNOWN, end = UNKNOWN;
    unsigned node_count = 0;
    for (unsigned i = 0; i < usages->len; i++) {
        start = fmin(start, ((const struct job_usage *)usages->pdata[i])->start);
        end = fmax(end, ((const struct job_usage *)usages->pdata[i])->end);
        node_count += i == 0 || nodes[i] != nodes[i - 1];
    }
    const struct stored_node *first = usages->len ? nodes_by_id(call->store, nodes[0]) : NULL;
    struct grid grid;
    if (!read_grid(call, known_or(start, call->store->now), known_or(end, call->store->now),
                   first ? first->state->values[MESSAGE_INTERVAL] : UNKNOWN, &grid, error))
        return false;

    const char *wanted = call_text(call, "node");
    g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
    for (unsigned i = 0; first && i < usages->len; i++) {
        const struct job_usage *usage = usages->pdata[i];
        read_source(call, (struct series_source){ .node = nodes[i], .owner = usage->key }, &grid,
                    downsampler);
        bool shown =
            wanted ? g_strcmp0(wanted, usage->node) == 0 : node_count <= SINGLY_SHOWN_NODES;
        if (i + 1 == usages->len || nodes[i + 1] != nodes[i])
            downsampler_end_node(downsampler, shown ? usage->node : NULL);
    }
    return call_answer(call, downsampler_json(downsampler));
}

static bool answer_with_own(struct call *call, int64_t node, const char *name, double interval,
                            GError **error)
{
    struct grid grid;
    if (!read_grid(call, UNKNOWN, call->store->now, interval, &grid, error))
        return false;
    g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
    read_source(call, (struct series_source){ .node = node }, &grid, downsampler);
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
