#include "store/series/downsample.h"

#include <string.h>

#include "util/foreach.h"
#include "util/number.h"

#define LEAST_SECONDS 0.001

/* One step of a series over all nodes: the sums of their means and peaks. */
struct total {
    double mean, peak, count, seconds;
};

struct downsampler {
    struct grid grid;
    GPtrArray *current, *kept; /* of struct line */
    struct line *last;
    struct total *whole[SERIES_LIMIT];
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
        g_free(downsampler->whole[s]);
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

static void cell_add(struct cell *cell, const struct series_point *point, double seconds)
{
    cell->sum += point->reading.value * seconds;
    cell->seconds += seconds;
    cell->peak = fmax(cell->peak, fmax(point->reading.value, point->peak));
}

/* The step that has the middle of an aggregate's span, or the nearest that it overlaps; else -1. */
static int step_of_aggregate(const struct grid *grid, const struct series_point *point)
{
    if (point->time <= grid->start + LEAST_SECONDS ||
        point->time - point->span >= grid_time(grid, grid->points) - LEAST_SECONDS)
        return -1;
    double middle = floor((point->time - point->span / 2 - grid->start) / grid->step);
    return (int)fmax(fmin(middle, grid->points - 1), 0);
}

/* The sample is the mean since from. It counts in every step whose middle that time covers, and in
 * at least one. False if none of them is on the grid. */
static bool steps_of_sample(const struct grid *grid, double from, double time, int steps[2])
{
    double first = ceil((from - grid->start) / grid->step - 0.5);
    double last = ceil((time - grid->start) / grid->step - 0.5) - 1;
    if (first > last)
        first = last = floor(((from + time) / 2 - grid->start) / grid->step);
    if (last < 0 && (time > grid->start || grid->points == 1))
        first = last = 0;
    if (last < 0 || first >= grid->points)
        return false;
    steps[0] = (int)fmax(first, 0);
    steps[1] = (int)fmin(last, grid->points - 1);
    return true;
}

void downsampler_add(const struct series_point *point, void *data)
{
    downsampler_t *downsampler = data;
    const struct grid *grid = &downsampler->grid;
    if (point->span > 0) {
        int step = step_of_aggregate(grid, point);
        if (step >= 0)
            cell_add(&line_for(downsampler, &point->reading)->cells[step], point, point->seconds);
        return;
    }
    struct line *line = line_for(downsampler, &point->reading);
    double gap = point->time - line->last_time;
    double seconds = gap >= 0 && gap <= GAP_INTERVALS * point->interval ? gap : point->interval;
    int steps[2];
    line->last_time = point->time;
    if (!steps_of_sample(grid, point->time - seconds, point->time, steps))
        return;
    for (int i = steps[0]; i <= steps[1]; i++)
        cell_add(&line->cells[i], point, CLAMP(seconds, LEAST_SECONDS, grid->step));
}

/* A server's points each claim a whole step, even those of cgroups that follow each other in it. */
static struct cell within_step(struct cell cell, double step)
{
    return cell.seconds > step ? (struct cell){ cell.sum * step / cell.seconds, step, cell.peak }
                               : cell;
}

void downsampler_add_sibling(downsampler_t *downsampler, const downsampler_t *sibling)
{
    POINTERS_FOREACH (const struct line, more, sibling->current) {
        struct line *line = line_for(downsampler, &more->name);
        double most = series_metric(line->name.series)->unit == UNIT_RATIO ? 1 : INFINITY;
        for (unsigned i = 0; i < downsampler->grid.points; i++) {
            struct cell one = within_step(line->cells[i], downsampler->grid.step);
            struct cell other = within_step(more->cells[i], downsampler->grid.step);
            double seconds = fmax(one.seconds, other.seconds);
            line->cells[i] =
                (struct cell){ fmin(one.sum + other.sum, most * fmax(seconds, LEAST_SECONDS)),
                               seconds, fmin(one.peak + other.peak, most) };
        }
    }
}

static void add_total(downsampler_t *downsampler, uint64_t series, unsigned step, struct total more)
{
    if (!downsampler->whole[series])
        downsampler->whole[series] = g_new0(struct total, downsampler->grid.points);
    struct total *total = &downsampler->whole[series][step];
    total->mean += more.mean;
    total->peak += more.peak;
    total->count += more.count;
    total->seconds = MAX(total->seconds, more.seconds);
}

void downsampler_add_sum(downsampler_t *downsampler, const struct series_point *sum, double count)
{
    int step = step_of_aggregate(&downsampler->grid, sum);
    double mean = sum->reading.value;
    if (step >= 0)
        add_total(downsampler, sum->reading.series, (unsigned)step,
                  (struct total){ mean, fmax(mean, sum->peak), count, sum->seconds });
}

void downsampler_keep_node(downsampler_t *downsampler, const char *name)
{
    for (unsigned l = 0; name && l < downsampler->current->len; l++) {
        struct line *line = g_steal_pointer(&downsampler->current->pdata[l]);
        line->node = g_strdup(name);
        g_ptr_array_add(downsampler->kept, line);
    }
    g_ptr_array_set_size(downsampler->current, 0);
    downsampler->last = NULL;
}

void downsampler_end_node(downsampler_t *downsampler, const char *name)
{
    POINTERS_FOREACH (const struct line, line, downsampler->current)
        for (unsigned i = 0; i < downsampler->grid.points; i++) {
            const struct cell *cell = &line->cells[i];
            if (cell->seconds > 0)
                add_total(
                    downsampler, line->name.series, i,
                    (struct total){ cell->sum / cell->seconds, cell->peak, 1, cell->seconds });
        }
    downsampler_keep_node(downsampler, name);
}

const struct grid *downsampler_grid(const downsampler_t *downsampler)
{
    return &downsampler->grid;
}

const GPtrArray *downsampler_lines(const downsampler_t *downsampler)
{
    return downsampler->current;
}

static struct cell whole_cell(const downsampler_t *downsampler, unsigned series, unsigned step)
{
    const struct total *total = &downsampler->whole[series][step];
    double count = total->count > 0 && series_is_mean(series_metric(series)) ? total->count : 1;
    return (struct cell){ total->mean / count * total->seconds, total->seconds,
                          total->peak / count };
}

void downsampler_each_whole(const downsampler_t *downsampler, series_visit *visit, void *data)
{
    const struct grid *grid = &downsampler->grid;
    for (unsigned s = 0; s < SERIES_LIMIT; s++)
        for (unsigned i = 0; downsampler->whole[s] && i < grid->points; i++) {
            struct cell cell = whole_cell(downsampler, s, i);
            if (cell.seconds > 0)
                visit(&(struct series_point){ .time = grid_time(grid, i + 1),
                                              .reading = { s, cell.sum / cell.seconds, "" },
                                              .peak = cell.peak,
                                              .span = grid->step,
                                              .seconds = cell.seconds },
                      data);
        }
}

static json_t *line_json(const struct line *line, unsigned points)
{
    const struct metric *metric = series_metric(line->name.series);
    json_t *means = json_array(), *peaks = json_array();
    for (const struct cell *cell = line->cells; cell < line->cells + points; cell++) {
        bool measured = cell->seconds > 0;
        double steps = measured ? round(cell->sum / cell->seconds / metric->series.step) : UNKNOWN;
        json_array_append_new(means, json_measure(steps * metric->series.step));
        json_array_append_new(peaks, json_measure(measured ? cell->peak : UNKNOWN));
    }
    return json_pack("{sssosososo}", "name", metric->series.name, "node", json_text(line->node),
                     "device", json_text(line->name.device), "mean", means, "peak", peaks);
}

json_t *downsampler_json(const downsampler_t *downsampler)
{
    const struct grid *grid = &downsampler->grid;
    json_t *series = json_array();
    for (unsigned s = 0; s < SERIES_LIMIT; s++) {
        if (!downsampler->whole[s])
            continue;
        struct line *line = line_new(downsampler, &(struct reading){ .series = s });
        for (unsigned i = 0; i < grid->points; i++)
            line->cells[i] = whole_cell(downsampler, s, i);
        json_array_append_new(series, line_json(line, grid->points));
        line_free(line);
    }
    POINTERS_FOREACH (const struct line, line, downsampler->kept)
        json_array_append_new(series, line_json(line, grid->points));
    return json_pack("{sososiso}", "start", json_measure(grid->start), "step",
                     json_measure(grid->step), "points", grid->points, "series", series);
}
