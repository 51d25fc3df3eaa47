/* Keeps series in a time-series server. They are sent before the transaction commits, so a batch
 * that is retried may reach the server twice, with the same times and values. */
#include "store/series/series.h"

#include <inttypes.h>
#include <string.h>

#include "store/nodes/nodes.h"
#include "store/series/chunk.h"
#include "store/series/tsdb.h"
#include "util/number.h"

#define POINT_LIMIT 10000 /* Prometheus answers with 11,000 at most */
#define REPEAT_LIMIT 256
#define MILLISECOND 0.001

static void end_group(store_t *store)
{
    if (!store->db->error)
        tsdb_end_group(store->tsdb, &store->db->error);
}

static struct tsdb_owner owner_of(const char *node, const struct job_usage *usage)
{
    return usage ? (struct tsdb_owner){ node, usage->key, usage->scheduler, usage->identity.id }
                 : (struct tsdb_owner){ .node = node };
}

static void add_all(store_t *store, struct tsdb_owner owner, const GArray *readings, double time)
{
    const struct reading *all = (const struct reading *)readings->data;
    for (unsigned i = 0; i < readings->len; i++)
        if (known(all[i].value))
            tsdb_add(store->tsdb, &owner, &all[i], time);
}

/* Queues the sample's readings, dated `back` seconds before the sample. */
static void add_sample(store_t *store, const struct message *sample, double back)
{
    double time = sample->values[MESSAGE_TIME] - back;
    add_all(store, owner_of(sample->node, NULL), sample->readings, time);
    for (unsigned i = 0; i < sample->usages->len; i++) {
        const struct job_usage *usage = sample->usages->pdata[i];
        if (!(usage->flags & JOB_USAGE_ENDED) &&
            (back == 0 || back < usage->values[JOB_USAGE_WATCHED]))
            add_all(store, owner_of(sample->node, usage), usage->readings, time);
    }
    end_group(store);
}

static void append(store_t *store, int64_t node, const struct message *sample, double previous)
{
    double time = sample->values[MESSAGE_TIME];
    if (store->db->error || series_milliseconds(time) == series_milliseconds(previous))
        return;
    if (node == CLUSTER_NODE)
        store_set_number(store, "census interval", sample->values[MESSAGE_INTERVAL]);
    /* A server's point has no duration, so write a merged sample once for each sample in it. */
    int points = (int)fmin(message_samples(sample), REPEAT_LIMIT);
    for (int i = points - 1; i > 0 && !store->db->error; i--) {
        double back = message_span(sample) * i / points;
        if (time - back > known_or(previous, 0) + 2 * MILLISECOND)
            add_sample(store, sample, back);
    }
    add_sample(store, sample, 0);
}

/* next may be NULL. */
static void end_missing(store_t *store, struct tsdb_owner owner, const GArray *last,
                        const GArray *next, double time)
{
    for (unsigned i = 0; i < last->len; i++) {
        struct reading end = g_array_index(last, struct reading, i);
        const struct reading *same =
            next && i < next->len ? &g_array_index(next, struct reading, i) : NULL;
        if ((same && same->series == end.series && strcmp(same->device, end.device) == 0) ||
            (next && known(readings_find(next, end.series, end.device))))
            continue;
        end.value = UNKNOWN;
        tsdb_add(store->tsdb, &owner, &end, time);
    }
}

static void retire(store_t *store, const struct message *last, const struct message *next)
{
    /* A silent node may yet send its later samples, and the stale markers must come before
     * those. */
    double time =
        fmax(last->values[MESSAGE_SAMPLED] + MILLISECOND, next ? next->values[MESSAGE_TIME] : 0);
    bool complete = !next || next->kind == MESSAGE_SAMPLE;
    g_autoptr(GHashTable) named = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; next && i < next->usages->len; i++)
        g_hash_table_insert(named, &((struct job_usage *)next->usages->pdata[i])->key,
                            next->usages->pdata[i]);
    if (complete)
        end_missing(store, owner_of(last->node, NULL), last->readings, next ? next->readings : NULL,
                    time);
    for (unsigned i = 0; i < last->usages->len; i++) {
        const struct job_usage *was = last->usages->pdata[i],
                               *current = g_hash_table_lookup(named, &was->key);
        bool goes_on = current && !(current->flags & JOB_USAGE_ENDED) &&
                       !g_strcmp0(current->identity.id, was->identity.id);
        if (complete || (current && !goes_on))
            end_missing(store, owner_of(last->node, was), was->readings,
                        goes_on ? current->readings : NULL, time);
    }
    end_group(store);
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

static const json_t *values_named_as(const json_t *results, const json_t *other)
{
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (json_equal(json_object_get(result, "metric"), json_object_get(other, "metric")))
            return json_object_get(result, "values");
    }
    return NULL;
}

static void visit_result(const json_t *result, const json_t *peaks, struct series_point point,
                         double lag, series_visit *visit, void *data)
{
    struct reading *reading = &point.reading;
    reading->series = series_named(label_of(result, "series"));
    g_strlcpy(reading->device, label_of(result, "device"), sizeof reading->device);
    const json_t *means = json_object_get(result, "values");
    for (size_t m = 0, p = 0; reading->series < SERIES_LIMIT && m < json_array_size(means); m++) {
        point.time = time_of(json_array_get(means, m));
        reading->value = value_of(json_array_get(means, m));
        while (p < json_array_size(peaks) && time_of(json_array_get(peaks, p)) < point.time)
            p++;
        const json_t *peak = json_array_get(peaks, p);
        point.peak = time_of(peak) == point.time ? value_of(peak) : UNKNOWN;
        point.time -= lag;
        if (known(reading->value))
            visit(&point, data);
    }
}

static json_t *sum_up(store_t *store, const char *how, const char *selector, int64_t first,
                      int64_t last, int64_t step)
{
    if (store->db->error)
        return NULL;
    /* Aggregate, because one job usage can have had two job ids, and so two sets of labels. */
    g_autofree char *query = g_strdup_printf(
        "%s by (series, device) (%s_over_time(%s[%" PRId64 "ms]))", how, how, selector, step);
    return tsdb_query(store->tsdb, query, first + step, MAX(last, first + step), step,
                      &store->db->error);
}

static void read_series(store_t *store, struct series_source source, double since, double until,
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
    if (source.step > 0)
        since = until - ceil((until - since) / source.step - 1e-3) * source.step;
    int64_t first = series_milliseconds(since), last = series_milliseconds(until);
    int64_t step = (int64_t)(1000 * (source.step > 0 ? source.step : point.interval));
    step = MAX(step, (last - first) / POINT_LIMIT + 1);
    /* A sample belongs to the step that has the middle of its interval. */
    int64_t lag = MIN(series_milliseconds(point.interval), step) / 2;
    first += lag;
    last += lag;
    json_auto_t *means = sum_up(store, "avg", selector, first, last, step);
    json_auto_t *peaks =
        json_array_size(means) ? sum_up(store, "max", selector, first, last, step) : NULL;
    for (size_t i = 0; peaks && i < json_array_size(means); i++) {
        const json_t *result = json_array_get(means, i);
        visit_result(result, values_named_as(peaks, result), point, (double)lag / 1000, visit,
                     data);
    }
}

/* The server has its own retention, but the database may still hold series from before it. */
static bool expire(store_t *store, double before)
{
    return series_in_sql.expire(store, before);
}

const struct series_engine series_in_tsdb = { append, read_series, expire, retire };
