#include "store/series/tsdb_read.h"

#include <inttypes.h>

#include "store/nodes/nodes.h"
#include "store/series/chunk.h"
#include "store/series/tsdb.h"
#include "util/number.h"

#define POINT_LIMIT 10000  /* Prometheus answers with 11,000 at most */
#define SELECTOR_SIZE 6000 /* with its escapes, within the 16 KiB that VictoriaMetrics takes */

/* The steps of a query. */
struct range {
    double since, seconds;          /* as they are wanted */
    int64_t first, last, step, lag; /* as they are asked for, in milliseconds */
};

static struct range range_of(double since, double until, double step, double interval)
{
    if (step > 0)
        since = until - ceil((until - since) / step - 1e-3) * step;
    double seconds = fmax(step > 0 ? step : interval, (until - since) / POINT_LIMIT);
    struct range range = { .since = since,
                           .seconds = seconds,
                           .first = series_milliseconds(since),
                           .last = series_milliseconds(until),
                           .step = MAX((int64_t)(1000 * seconds), 1) };
    /* A sample belongs to the step that has the middle of its interval. */
    range.lag = MIN(series_milliseconds(interval), range.step) / 2;
    return range;
}

/* The end of the step that the server gives this time, without the drift of rounded steps. */
static double end_of_step(const struct range *range, double time)
{
    double steps = (1000 * time - (double)(range->first + range->lag)) / (double)range->step;
    return range->since + round(steps) * range->seconds;
}

/* how is "avg" or "max". across adds the results up over nodes and devices, unless it is NULL. */
static json_t *ask(store_t *store, const char *across, const char *how, const char *selector,
                   const struct range *range)
{
    if (store->db->error)
        return NULL;
    /* Aggregate, because one job usage can have had two job ids, and so two sets of labels. */
    g_autofree char *each =
        g_strdup_printf("%s by (node, series, device) (%s_over_time(%s[%" PRId64 "ms]))", how, how,
                        selector, range->step);
    g_autofree char *all = across ? g_strdup_printf("%s by (series) (%s)", across, each) : NULL;
    int64_t first = range->first + range->step + range->lag;
    return tsdb_query(store->tsdb, all ?: each, first, MAX(range->last + range->lag, first),
                      range->step, &store->db->error);
}

static const char *label_of(const json_t *result, const char *name)
{
    return json_string_value(json_object_get(json_object_get(result, "metric"), name)) ?: "";
}

static double time_of(const json_t *pair)
{
    return json_number_value(json_array_get(pair, 0));
}

static double value_of(const json_t *pair)
{
    return g_ascii_strtod(json_string_value(json_array_get(pair, 1)) ?: "NaN", NULL);
}

/* Goes through the values of one result, forwards in time. */
struct cursor {
    const json_t *values;
    size_t at;
};

static struct cursor cursor_named_as(const json_t *results, const json_t *other)
{
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (json_equal(json_object_get(result, "metric"), json_object_get(other, "metric")))
            return (struct cursor){ json_object_get(result, "values"), 0 };
    }
    return (struct cursor){ NULL, 0 };
}

static double value_at(struct cursor *cursor, double time)
{
    while (cursor->at < json_array_size(cursor->values) &&
           time_of(json_array_get(cursor->values, cursor->at)) < time)
        cursor->at++;
    const json_t *pair = json_array_get(cursor->values, cursor->at);
    return time_of(pair) == time ? value_of(pair) : UNKNOWN;
}

/* point has the fields that all points share. */
static void read_range(store_t *store, const char *selector, bool summed, const struct range *range,
                       struct series_point point, series_sum_visit *visit, void *data)
{
    json_auto_t *means = ask(store, summed ? "sum" : NULL, "avg", selector, range);
    if (!json_array_size(means))
        return;
    json_auto_t *peaks = ask(store, summed ? "sum" : NULL, "max", selector, range);
    json_auto_t *counts = summed ? ask(store, "count", "avg", selector, range) : NULL;
    struct reading *reading = &point.reading;
    for (size_t i = 0; !store->db->error && i < json_array_size(means); i++) {
        const json_t *result = json_array_get(means, i);
        const json_t *values = json_object_get(result, "values");
        struct cursor peak = cursor_named_as(peaks, result);
        struct cursor count = cursor_named_as(counts, result);
        reading->series = series_named(label_of(result, "series"));
        g_strlcpy(reading->device, label_of(result, "device"), sizeof reading->device);
        for (size_t v = 0; reading->series < SERIES_LIMIT && v < json_array_size(values); v++) {
            double time = time_of(json_array_get(values, v));
            reading->value = value_of(json_array_get(values, v));
            point.peak = value_at(&peak, time);
            point.time = end_of_step(range, time);
            if (known(reading->value))
                visit(&point, known_or(value_at(&count, time), 1), data);
        }
    }
}

struct single {
    series_visit *visit;
    void *data;
};

static void visit_single(const struct series_point *point, double count G_GNUC_UNUSED, void *data)
{
    const struct single *single = data;
    single->visit(point, single->data);
}

void tsdb_read(store_t *store, struct series_source source, double since, double until,
               series_visit *visit, void *data)
{
    const struct stored_node *node = source.node ? nodes_by_id(store, source.node) : NULL;
    if ((source.node && !node) || since > until)
        return;
    double interval =
        node ? node->state->values[MESSAGE_INTERVAL] : store_get_number(store, "census interval");
    struct series_point point = { .interval = known_or(interval, 1) };
    const struct tsdb_owner owner = { .node = node ? node->state->node : NULL,
                                      .part = source.owner };
    g_autofree char *selector = tsdb_selector(store->tsdb, &owner, false);
    struct range range = range_of(since, until, source.step, point.interval);
    /* Shorter steps pass as samples, so that one which just misses its sample is no gap. */
    if (range.seconds > GAP_INTERVALS * point.interval)
        point.span = point.seconds = range.seconds;
    read_range(store, selector, false, &range, point, visit_single,
               &(struct single){ visit, data });
}

/* Selects as many whole nodes from *next on as fit into one query. */
static char *select_some(store_t *store, const GArray *sources, unsigned *next)
{
    const struct job_source *all = (const struct job_source *)sources->data;
    g_autoptr(GString) nodes = g_string_new(NULL), parts = g_string_new(NULL);
    for (; *next < sources->len; ++*next) {
        const struct job_source *source = &all[*next];
        if (!parts->len || source->node != source[-1].node) {
            if (nodes->len + parts->len > SELECTOR_SIZE)
                break;
            g_autofree char *name = g_regex_escape_string(source->name, -1);
            g_string_append_printf(nodes, "%s%s", parts->len ? "|" : "", name);
        }
        g_string_append_printf(parts, "%s%" PRIx64, parts->len ? "|" : "", source->owner);
    }
    return tsdb_selector_of_many(store->tsdb, nodes->str, parts->str);
}

void tsdb_read_sums(store_t *store, const GArray *sources, double since, double until, double step,
                    series_sum_visit *visit, void *data)
{
    if (!sources->len || since > until)
        return;
    const struct stored_node *node =
        nodes_by_id(store, g_array_index(sources, struct job_source, 0).node);
    double interval = known_or(node ? node->state->values[MESSAGE_INTERVAL] : UNKNOWN, 1);
    struct range range = range_of(since, until, step, interval);
    struct series_point point = { .span = range.seconds, .seconds = range.seconds };
    for (unsigned next = 0; next < sources->len && !store->db->error;) {
        g_autofree char *selector = select_some(store, sources, &next);
        read_range(store, selector, true, &range, point, visit, data);
    }
}
