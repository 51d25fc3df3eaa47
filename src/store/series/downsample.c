#include "store/series/downsample.h"

#include <string.h>

#include "util/number.h"

/* Samples that are further apart than this many intervals have a gap between them. */
#define GAP_INTERVALS 2.5

struct cell {
    double sum, peak;
    unsigned count;
};

struct line {
    char *node;
    struct reading name;
    double last_time;
    struct cell cells[];
};

struct downsampler {
    struct grid grid;
    GPtrArray *current, *kept; /* of struct line */
    struct line *whole[SERIES_LIMIT], *last;
};

struct grid grid_between(double since, double until, unsigned points, double interval)
{
    double span = fmax(until - since, 0.001), step = fmax(span / points, interval);
    return (struct grid){ since, step, (unsigned)CLAMP(ceil(span / step - 1e-9), 1, points) };
}

static void line_free(void *line)
{
    if (line)
        g_free(((struct line *)line)->node);
    g_free(line);
}

static struct line *line_new(const downsampler_t *downsampler, const struct reading *name)
{
    struct line *line = g_malloc0(sizeof *line + downsampler->grid.points * sizeof(struct cell));
    line->name = *name;
    line->last_time = UNKNOWN;
    return line;
}

downsampler_t *downsampler_new(struct grid grid)
{
    downsampler_t *downsampler = g_new0(downsampler_t, 1);
    downsampler->grid = grid;
    downsampler->current = g_ptr_array_new_with_free_func(line_free);
    downsampler->kept = g_ptr_array_new_with_free_func(line_free);
    return downsampler;
}

void downsampler_free(downsampler_t *downsampler)
{
    g_ptr_array_unref(downsampler->current);
    g_ptr_array_unref(downsampler->kept);
    for (int s = 0; s < SERIES_LIMIT; s++)
        line_free(downsampler->whole[s]);
    g_free(downsampler);
}

static bool is_line_of(const struct line *line, const struct reading *reading)
{
    return line && line->name.series == reading->series &&
           strcmp(line->name.device, reading->device) == 0;
}

static struct line *line_for(downsampler_t *downsampler, const struct reading *reading)
{
    for (unsigned i = 0; i < downsampler->current->len && !is_line_of(downsampler->last, reading);
         i++)
        downsampler->last = downsampler->current->pdata[i];
    if (!is_line_of(downsampler->last, reading))
        g_ptr_array_add(downsampler->current, downsampler->last = line_new(downsampler, reading));
    return downsampler->last;
}

void downsampler_add(const struct series_point *point, void *data)
{
    downsampler_t *downsampler = data;
    const struct grid *grid = &downsampler->grid;
    struct line *line = line_for(downsampler, &point->reading);
    bool unbroken = point->time - line->last_time <= GAP_INTERVALS * point->interval;
    double from = unbroken ? line->last_time : point->time - point->interval;
    line->last_time = point->time;
    /* A point counts in every step whose middle its interval covers, and in at least one. */
    double first = ceil((from - grid->start) / grid->step - 0.5);
    double last = ceil((point->time - grid->start) / grid->step - 0.5) - 1;
    if (first > last)
        first = last = floor(((from + point->time) / 2 - grid->start) / grid->step);
    if (last < 0 && (point->time > grid->start || grid->points == 1))
        first = last = 0;
    if (last < 0 || first >= grid->points)
        return;
    for (unsigned i = (unsigned)fmax(first, 0); i <= fmin(last, grid->points - 1); i++) {
        struct cell *cell = &line->cells[i];
        cell->sum += point->reading.value;
        cell->peak = fmax(cell->peak, fmax(point->reading.value, point->peak));
        cell->count++;
    }
}

void downsampler_end_node(downsampler_t *downsampler, const char *name)
{
    for (unsigned l = 0; l < downsampler->current->len; l++) {
        struct line *line = downsampler->current->pdata[l],
                    **whole = &downsampler->whole[line->name.series];
        *whole = *whole ?: line_new(downsampler, &(struct reading){ .series = line->name.series });
        for (unsigned i = 0; i < downsampler->grid.points; i++) {
            const struct cell *cell = &line->cells[i];
            if (!cell->count)
                continue;
            (*whole)->cells[i].sum += cell->sum / cell->count;
            (*whole)->cells[i].peak += cell->peak;
            (*whole)->cells[i].count++;
        }
        if (name) {
            line->node = g_strdup(name);
            g_ptr_array_add(downsampler->kept, g_steal_pointer(&downsampler->current->pdata[l]));
        }
    }
    g_ptr_array_set_size(downsampler->current, 0);
    downsampler->last = NULL;
}

static json_t *line_json(const struct line *line, unsigned points)
{
    const struct metric *metric = series_metric(line->name.series);
    bool whole = !line->node, ratio = series_is_mean(metric);
    json_t *means = json_array(), *peaks = json_array();
    for (unsigned i = 0; i < points; i++) {
        const struct cell *cell = &line->cells[i];
        double count = cell->count ? cell->count : UNKNOWN, one = cell->count ? 1 : UNKNOWN;
        double mean = cell->sum / (whole && !ratio ? one : count);
        json_array_append_new(
            means, json_measure(round(mean / metric->series.step) * metric->series.step));
        json_array_append_new(peaks, json_measure(cell->peak / (whole && ratio ? count : one)));
    }
    return json_pack("{sssosososo}", "name", metric->series.name, "node", json_text(line->node),
                     "device", json_text(line->name.device), "mean", means, "peak", peaks);
}

json_t *downsampler_json(const downsampler_t *downsampler)
{
    const struct grid *grid = &downsampler->grid;
    json_t *series = json_array();
    for (int s = 0; s < SERIES_LIMIT; s++)
        if (downsampler->whole[s])
            json_array_append_new(series, line_json(downsampler->whole[s], grid->points));
    for (unsigned i = 0; i < downsampler->kept->len; i++)
        json_array_append_new(series, line_json(downsampler->kept->pdata[i], grid->points));
    return json_pack("{sososiso}", "start", json_measure(grid->start), "step",
                     json_measure(grid->step), "points", grid->points, "series", series);
}
