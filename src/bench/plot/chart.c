#include "bench/plot/chart.h"

#include "bench/plot/grouping.h"
#include "util/error.h"
#include "util/number.h"

static double measure(const struct entry *entry, enum chart_metric metric)
{
    const struct row *row = entry->row;
    switch (metric) {
    case CHART_SPEEDUP:
        return row->ns_per_day / entry->base_ns_per_day;
    case CHART_EFFICIENCY:
        return 100 * row->ns_per_day / entry->base_ns_per_day * entry->base_size / entry->size;
    case CHART_COST:
        return 24 * row->nodes / row->ns_per_day;
    case CHART_ENERGY:
        return row->joules_per_ns / SECONDS_PER_HOUR;
    default:
        return row->ns_per_day;
    }
}

static void add_point(chart *self, GArray *points, const struct entry *first,
                      const struct entry *end)
{
    struct chart_point point = { first->x, 0, INFINITY, 0 };
    guint count = 0;
    for (const struct entry *at = first; at < end; at++) {
        double y = measure(at, self->metric);
        if (known(y)) {
            point.mean += (y - point.mean) / ++count;
            point.low = fmin(point.low, y);
            point.high = fmax(point.high, y);
        }
    }
    /* The cost at the mean speed, which is what "analyze" reports. */
    if (self->metric == CHART_COST)
        point.mean = 24 * first->row->nodes / grouping_mean_performance(first, end);
    if (count)
        g_array_append_val(points, point);
    self->drawn += count;
    self->has_repeats |= point.low < point.high;
}

static void series_free(void *data)
{
    struct chart_series *series = data;
    g_array_unref(series->points);
    g_free(series->label);
    g_free(series->group);
    g_free(series);
}

static struct chart_series *series_new(chart *self, const struct entry *first,
                                       const struct entry *end)
{
    struct chart_series *series = g_new0(struct chart_series, 1);
    series->has_baseline = first->size == first->base_size;
    series->points = g_array_new(FALSE, FALSE, sizeof(struct chart_point));
    for (const struct entry *next; first < end; first = next) {
        next = grouping_repeats_end(first, end);
        add_point(self, series->points, first, next);
    }
    if (!series->points->len)
        g_clear_pointer(&series, series_free);
    return series;
}

static char *join_traits(const struct entry *entry, const bool *differs, bool wanted, int count)
{
    GString *text = g_string_new("");
    for (int i = 0; i < count; i++)
        if (differs[i] == wanted && *entry->traits[i])
            g_string_append_printf(text, "%s%s", text->len ? ", " : "", entry->traits[i]);
    return g_string_free(text, FALSE);
}

/* examples holds one entry of each series. */
static void name_series(chart *self, const GPtrArray *examples)
{
    const struct entry *first = examples->pdata[0];
    bool differs[TRAITS] = { false };
    for (guint i = 1; i < examples->len; i++)
        for (int trait = 0; trait < TRAITS; trait++)
            differs[trait] |= !g_str_equal(((struct entry *)examples->pdata[i])->traits[trait],
                                           first->traits[trait]);
    self->caption = join_traits(first, differs, false, TRAITS);
    for (guint i = 0; i < examples->len; i++) {
        struct chart_series *series = self->series->pdata[i];
        series->label = join_traits(examples->pdata[i], differs, true, TRAITS);
        series->group = join_traits(examples->pdata[i], differs, true, MODULE + 1);
        if (!*series->label && examples->len > 1) {
            g_free(series->label);
            series->label = g_strdup("default");
        }
    }
}

static void prefer_kilowatt_hours(chart *self)
{
    bool large = false;
    for (guint i = 0; i < self->series->len; i++)
        large |= chart_point(self->series->pdata[i], 0)->mean >= 1000;
    for (guint i = 0; large && i < self->series->len; i++) {
        GArray *points = ((struct chart_series *)self->series->pdata[i])->points;
        for (guint j = 0; j < points->len; j++) {
            struct chart_point *p = &g_array_index(points, struct chart_point, j);
            *p = (struct chart_point){ p->x, p->mean / 1000, p->low / 1000, p->high / 1000 };
        }
        self->y_label = "Energy (kWh/ns)";
    }
}

/* The entries of one series. */
struct curve {
    const struct entry *first, *end;
    double fastest;
};

static int by_speed(const void *left, const void *right)
{
    const struct curve *a = left, *b = right;
    return compare_numbers(b->fastest, a->fastest);
}

static GArray *find_curves(const struct entry *first, const struct entry *end, guint best)
{
    GArray *curves = g_array_new(FALSE, FALSE, sizeof(struct curve));
    while (first < end) {
        struct curve curve = { first, grouping_series_end(first, end), 0 };
        for (const struct entry *next; first < curve.end; first = next) {
            next = grouping_repeats_end(first, end);
            curve.fastest = fmax(curve.fastest, grouping_mean_performance(first, next));
        }
        g_array_append_val(curves, curve);
    }
    if (best) {
        g_array_sort(curves, by_speed);
        g_array_set_size(curves, MIN(best, curves->len));
    }
    return curves;
}

static bool has_scaling(const struct entry *entries, guint count)
{
    for (guint i = 0; i < count; i++)
        if (entries[i].size != entries[i].base_size)
            return true;
    return false;
}

static bool check_count(guint series, GError **error)
{
    /* Energy is the one metric that a finished benchmark can lack. */
    if (!series)
        return fail_with(error, "no benchmark has a figure for energy; it takes jobgauge and a "
                                "readable power meter on the compute nodes");
    if (series > CHART_SERIES_LIMIT)
        return fail_as(error, ERROR_TOO_LARGE,
                       "%u series do not fit in one picture, which takes %d; choose with "
                       "--module, --host, --no-cpu, --no-gpu or --best",
                       series, CHART_SERIES_LIMIT);
    return true;
}

chart *chart_new(const GArray *rows, enum chart_across across, enum chart_metric metric, guint best,
                 GError **error)
{
    static const char *const x_labels[] = { "Number of nodes", "Number of cores",
                                            "Number of GPUs" };
    static const char *const y_labels[] = { "Performance (ns/day)", "Speed-up",
                                            "Parallel efficiency (%)", "Cost (node-hours/ns)",
                                            "Energy (Wh/ns)" };
    g_autofree struct entry *entries = grouping_sort(rows, across);
    if ((metric == CHART_SPEEDUP || metric == CHART_EFFICIENCY) && !has_scaling(entries, rows->len))
        return fail_null(error,
                         "speed-up and efficiency need results for two numbers of nodes or GPUs");

    chart *self = g_new(chart, 1);
    *self = (chart){ across, metric, x_labels[across], y_labels[metric],
                     .series = g_ptr_array_new_with_free_func(series_free) };
    g_autoptr(GPtrArray) examples = g_ptr_array_new();
    g_autoptr(GArray) curves = find_curves(entries, entries + rows->len, best);
    for (guint i = 0; i < curves->len; i++) {
        struct curve curve = g_array_index(curves, struct curve, i);
        struct chart_series *series = series_new(self, curve.first, curve.end);
        if (series) {
            g_ptr_array_add(self->series, series);
            g_ptr_array_add(examples, (void *)curve.first);
        }
    }
    if (!check_count(examples->len, error)) {
        chart_free(self);
        return NULL;
    }
    name_series(self, examples);
    if (metric == CHART_ENERGY)
        prefer_kilowatt_hours(self);
    return self;
}

void chart_free(chart *self)
{
    g_ptr_array_unref(self->series);
    g_free(self->caption);
    g_free(self);
}
