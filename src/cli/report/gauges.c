/* Draws the report's bars and timelines. */
#include "cli/report/sections.h"

#include "model/job_usage/job_usage.h"

#define NOTE_WIDTH 14
/* Use below these fractions of what was held is shown as poor, and as middling. */
#define POOR 0.25
#define MIDDLING 0.6
#define FEWEST_POINTS 3

static void draw_bar(struct canvas *page, const char *label, double part, bool runs_out)
{
    enum style style = part < POOR ? STYLE_ALERT : part < MIDDLING ? STYLE_WARNING : STYLE_GOOD;
    report_label(page, label);
    canvas_bar(page, runs_out && part > 0.95 ? STYLE_ALERT : style, part, page->width / 4);
    canvas_field(page, STYLE_STRONG, units_percent(part).text, 6, ALIGN_RIGHT);
    page->column += 2;
}

static void draw_cpu(struct canvas *page, const json_t *record)
{
    double cpus = json_get_measure(record, "cpus"),
           use = json_get_measure(record, "cpu_efficiency");
    double seconds = json_get_measure(record, "cpu_seconds");
    const char *noun = cpus == 1 ? "CPU" : "CPUs";
    draw_bar(page, "CPU", use, false);
    if (known(use))
        page_paragraph(page, STYLE_PLAIN, "%s of %s %s busy, %s of CPU time",
                       units_number(use * cpus).text, units_number(cpus).text, noun,
                       units_duration(seconds).text);
    else if (known(seconds))
        page_paragraph(page, STYLE_PLAIN, "%s of CPU time", units_duration(seconds).text);
    else if (known(cpus))
        page_paragraph(page, STYLE_PLAIN, "%s %s, not measured", units_number(cpus).text, noun);
    else
        page_paragraph(page, STYLE_PLAIN, "not measured");
}

/* The peak over all nodes, or its bounds if they are far apart. */
static GString *peak_text(const json_t *record)
{
    double least = json_get_measure(record, "memory_peak_least_bytes");
    double most = json_get_measure(record, "memory_peak_most_bytes");
    if (!memory_bounds_differ(least, most))
        return g_string_new(units_bytes(json_get_measure(record, "memory_peak_bytes")).text);
    GString *text = g_string_new(units_bytes(least).text);
    g_string_append_printf(text, " to %s", units_bytes(most).text);
    return text;
}

/* Memory is limited on each node, so the sum over nodes says little. False without a fullest. */
static bool draw_fullest_memory(struct canvas *page, const json_t *record)
{
    const char *name = report_extreme_name(record, "memory", "most");
    const json_t *node = report_find_node(record, name);
    if (!node)
        return false;
    double peak = json_get_measure(node, "memory_peak_bytes");
    double use = json_get_measure(node, "memory_efficiency");
    double limit = known_or(json_get_measure(node, "memory_limit_bytes"), peak / use);
    double swap = json_get_measure(record, "swap_peak_bytes");
    draw_bar(page, "Memory", use, true);
    g_autoptr(GString) all = peak_text(record);
    g_autofree char *swapped = g_strdup_printf(", %s in swap", units_bytes(swap).text);
    page_paragraph(page, STYLE_PLAIN, "%s of %s on %s, the fullest; %s in all%s",
                   units_bytes(peak).text, units_bytes(limit).text, name, all->str,
                   swap >= MIB ? swapped : "");
    return true;
}

static void draw_memory(struct canvas *page, const json_t *record)
{
    double peak = json_get_measure(record, "memory_peak_bytes");
    double limit = json_get_measure(record, "memory_limit_bytes");
    double swap = json_get_measure(record, "swap_peak_bytes");
    g_autoptr(GString) text = peak_text(record);
    if (known(peak + limit))
        g_string_append_printf(text, " of %s at the peak", units_bytes(limit).text);
    else if (known(peak))
        g_string_append(text, " at the peak, no limit");
    else if (known(limit))
        g_string_printf(text, "%s, not measured", units_bytes(limit).text);
    else
        g_string_assign(text, "not measured");
    if (swap >= MIB)
        g_string_append_printf(text, ", %s in swap", units_bytes(swap).text);
    double fullest = json_get_measure(record, "node_memory_efficiency");
    bool of_nodes = json_get_measure(record, "nodes_seen") > 1 && known(fullest);
    if (of_nodes)
        g_string_append(text, "; the bar is the fullest node's");
    draw_bar(page, "Memory", of_nodes ? fullest : peak / limit, true);
    page_paragraph(page, STYLE_PLAIN, "%s", text->str);
}

static void draw_gpu(struct canvas *page, const json_t *record)
{
    double gpus = json_get_measure(record, "gpus"),
           use = json_get_measure(record, "gpu_utilization");
    double memory = json_get_measure(record, "gpu_memory_peak_bytes");
    if (!(gpus > 0) && !known(use))
        return;
    g_autoptr(GString) text = g_string_new(json_get_text(record, "gpu_model") ?: "GPU");
    if (gpus > 0) {
        g_string_prepend(text, " x ");
        g_string_prepend(text, units_number(gpus).text);
    }
    if (memory > 0)
        g_string_append_printf(text, ", %s peak", units_bytes(memory).text);
    draw_bar(page, "GPU", use, false);
    page_paragraph(page, STYLE_PLAIN, "%s%s", text->str, known(use) ? "" : ", use not known");
}

void report_draw_bars(struct canvas *page, const json_t *record)
{
    draw_cpu(page, record);
    if (!draw_fullest_memory(page, record))
        draw_memory(page, record);
    draw_gpu(page, record);
    double wall = json_get_measure(record, "wall_seconds");
    double limit = json_get_measure(record, "time_limit_seconds");
    draw_bar(page, "Time", wall / limit, true);
    if (known(limit))
        page_paragraph(page, STYLE_PLAIN, "%s of %s", units_duration(wall).text,
                       units_duration(limit).text);
    else
        page_paragraph(page, STYLE_PLAIN, "%s", units_duration(wall).text);
}

static struct short_text rate_text(double bytes)
{
    struct short_text text = units_bytes(bytes);
    g_strlcat(text.text, "/s", sizeof text.text);
    return text;
}

measure_text *report_text_of(enum metric_unit unit)
{
    return unit == UNIT_RATIO     ? units_percent
           : unit == UNIT_BYTES   ? units_bytes
           : unit == UNIT_SECONDS ? units_duration
                                  : units_number;
}

/* The timelines of the catalogue's rows stand before those that are shown only if high. */
static const struct timeline {
    const char *label;
    enum series_id first, last; /* added up */
    const char *statistic;
    const char *top;  /* the record's key for the top of the scale, or NULL */
    double least_top; /* the top of the scale otherwise; higher values raise it */
    measure_text *text;
    bool only_if_high; /* shown only if it reaches least_top */
} timelines[] = {
    { "CPU", SERIES_CPUS_BUSY, SERIES_CPUS_BUSY, "mean", "cpus", 0, units_number, false },
    { "Memory", SERIES_MEMORY_USED, SERIES_MEMORY_USED, "peak", "memory_limit_bytes", 0,
      units_bytes, false },
    { "Files", SERIES_READ_RATE, SERIES_WRITE_RATE, "mean", NULL, MIB, rate_text, true },
    { "Fabric", SERIES_TRANSMIT_RATE, SERIES_RECEIVE_RATE, "mean", NULL, MIB, rate_text, true },
};

/* The whole job's points, with NAN in the gaps. */
static GArray *points_of(const json_t *series, const struct timeline *timeline)
{
    GArray *points = g_array_new(FALSE, FALSE, sizeof(double));
    size_t s, i;
    const json_t *one, *value;
    json_array_foreach (json_object_get(series, "series"), s, one) {
        const char *name = json_get_text(one, "name");
        if (json_get_text(one, "node") || json_get_text(one, "device") ||
            (g_strcmp0(name, series_metric(timeline->first)->series.name) != 0 &&
             g_strcmp0(name, series_metric(timeline->last)->series.name) != 0))
            continue;
        json_array_foreach (json_object_get(one, timeline->statistic), i, value) {
            double point = json_is_number(value) ? json_number_value(value) : UNKNOWN;
            if (i < points->len)
                g_array_index(points, double, i) =
                    add_known(g_array_index(points, double, i), point);
            else
                g_array_append_val(points, point);
        }
    }
    return points;
}

static void draw_points(struct canvas *page, const GArray *points, double top, int width)
{
    static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
    static const char *const ascii[] = { "_", ".", ":", "-", "=", "+", "*", "#" };
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t column = 0; column < (size_t)width; column++) {
        size_t from = column * points->len / width;
        size_t to = MAX((column + 1) * points->len / width, from + 1);
        double value = UNKNOWN;
        for (size_t i = from; i < to; i++)
            value = fmax(value, g_array_index(points, double, i));
        int level = (int)fmin(fmax(round(7 * value / top), 0), 7);
        g_string_append(line, !known(value) ? " " : page->unicode ? blocks[level] : ascii[level]);
    }
    canvas_write(page, STYLE_PLAIN, "%s", line->str);
}

static void draw_timeline(struct canvas *page, const json_t *record, const json_t *series,
                          const struct timeline *timeline)
{
    g_autoptr(GArray) points = points_of(series, timeline);
    double highest = UNKNOWN;
    unsigned count = 0;
    for (unsigned i = 0; i < points->len; i++) {
        highest = fmax(highest, g_array_index(points, double, i));
        count += known(g_array_index(points, double, i));
    }
    if (count < FEWEST_POINTS || (timeline->only_if_high && highest < timeline->least_top))
        return;
    double top = timeline->top ? json_get_measure(record, timeline->top) : timeline->least_top;
    report_label(page, timeline->label);
    draw_points(page, points, fmax(top, highest), canvas_room(page) - NOTE_WIDTH);
    canvas_write(page, STYLE_FAINT, "  up to %s", timeline->text(highest).text);
    canvas_next_row(page);
}

void report_draw_timelines(struct canvas *page, const json_t *record, const json_t *series)
{
    size_t t = 0;
    for (; !timelines[t].only_if_high; t++)
        draw_timeline(page, record, series, &timelines[t]);
    for (const struct metric *row = job_metrics; row < job_metrics + RECORD_VALUE_COUNT; row++) {
        if (!(row->views & TO_REPORT) || !row->series.name)
            continue;
        measure_text *rate = row->unit == UNIT_BYTES ? rate_text : units_number;
        draw_timeline(page, record, series,
                      &(struct timeline){ row->column, row->series.number, row->series.number,
                                          "mean", NULL, row->unit == UNIT_RATIO,
                                          metric_is_total(row) ? rate : report_text_of(row->unit),
                                          false });
    }
    for (; t < G_N_ELEMENTS(timelines); t++)
        draw_timeline(page, record, series, &timelines[t]);
}
