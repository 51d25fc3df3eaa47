#include "store/series/summary.h"

#include <math.h>

#include "store/series/chunk.h"
#include "util/foreach.h"

#define SUMMARY_VERSION 1
#define WHOLE_STEP 64
/* A step has a sample more or less by chance, which is not worth storing. */
#define NEARLY_WHOLE 0.9

enum { MEASURED, MEAN, EXCESS, COLUMN_COUNT };

static void put_column(GString *out, const uint64_t *values, unsigned count)
{
    uint64_t last = 0;
    for (unsigned i = 0, run; i < count; i += run) {
        for (run = 0; i + run < count && values[i + run] == last;)
            run++;
        wire_put_varint(out, wire_zigzag((int64_t)(values[i] - last)));
        if (run)
            wire_put_varint(out, run);
        else
            last = values[i++];
    }
}

static bool get_column(struct wire_reader *in, uint64_t *values, unsigned count)
{
    uint64_t last = 0, change, run;
    for (unsigned i = 0; i < count;) {
        run = 1;
        if (!wire_get_varint(in, &change) ||
            (!change && (!wire_get_varint(in, &run) || run > count - i)))
            return false;
        for (last += (uint64_t)wire_unzigzag(change); run; run--)
            values[i++] = last;
    }
    return true;
}

static uint64_t steps_of(const struct line *line, double value)
{
    return series_steps(&(struct reading){ .series = line->name.series, .value = fmax(value, 0) });
}

/* The highest value of a column, in the series' steps, and the number that stands for it. */
struct scale {
    uint64_t top, parts;
};

static double to_parts(struct scale scale, double steps)
{
    return scale.parts == scale.top ? steps
                                    : round(steps * (double)scale.parts / (double)scale.top);
}

static double to_steps(struct scale scale, double parts)
{
    return scale.parts == scale.top ? parts
                                    : round(parts * (double)scale.top / (double)scale.parts);
}

static uint64_t mean_of(const struct line *line, const struct cell *cell)
{
    return cell->seconds > 0 ? steps_of(line, cell->sum / cell->seconds) : 0;
}

static void put_scale(GString *out, struct scale *scale, uint64_t parts)
{
    scale->parts = MIN(parts, scale->top);
    wire_put_varint(out, scale->top);
    wire_put_varint(out, scale->top > parts ? parts : 0);
}

static bool get_scale(struct wire_reader *in, struct scale *scale)
{
    if (!wire_get_varint(in, &scale->top) || !wire_get_varint(in, &scale->parts))
        return false;
    scale->parts = scale->parts ?: scale->top;
    return scale->parts <= scale->top;
}

/* The means have a scale of their own, since a burst can be a thousand times as high. */
static bool put_line(GString *out, const struct line *line, const struct cell *cells,
                     const struct grid *grid, uint64_t parts)
{
    uint64_t columns[COLUMN_COUNT][SUMMARY_STEP_LIMIT];
    struct scale means = { 0 }, peaks = { 0 };
    bool any = false;
    for (unsigned i = 0; i < grid->points; i++) {
        any |= cells[i].seconds > 0;
        means.top = MAX(means.top, mean_of(line, &cells[i]));
        peaks.top = MAX(peaks.top, steps_of(line, cells[i].peak));
    }
    if (!any)
        return false;
    series_put_name(out, &line->name);
    put_scale(out, &means, parts);
    put_scale(out, &peaks, parts);
    for (unsigned i = 0; i < grid->points; i++) {
        double share = cells[i].seconds / grid->step;
        double mean = to_parts(means, (double)mean_of(line, &cells[i]));
        double peak = to_parts(peaks, (double)steps_of(line, cells[i].peak));
        columns[MEASURED][i] =
            share >= NEARLY_WHOLE ? WHOLE_STEP : (uint64_t)ceil(share * WHOLE_STEP);
        columns[MEAN][i] = (uint64_t)mean;
        columns[EXCESS][i] = (uint64_t)fmax(peak - to_parts(peaks, to_steps(means, mean)), 0);
    }
    for (int c = 0; c < COLUMN_COUNT; c++)
        put_column(out, columns[c], grid->points);
    return true;
}

bool summary_encode(GString *out, const downsampler_t *downsampler, unsigned first, unsigned count,
                    uint64_t parts)
{
    const struct grid *all = downsampler_grid(downsampler);
    const struct grid grid = { grid_time(all, first), all->step, count };
    g_assert(count <= SUMMARY_STEP_LIMIT && first + count <= all->points);
    wire_put_varint(out, SUMMARY_VERSION);
    wire_put_varint(out, series_milliseconds(grid.start));
    wire_put_varint(out, series_milliseconds(grid.step));
    wire_put_varint(out, count);
    bool any = false;
    POINTERS_FOREACH (const struct line, line, downsampler_lines(downsampler))
        any |= put_line(out, line, line->cells + first, &grid, parts);
    return any;
}

static bool get_grid(struct wire_reader *in, const void *bytes, size_t size, struct grid *grid)
{
    uint64_t version, start, step, count;
    if (!size)
        return false;
    *in = (struct wire_reader){ bytes, (const uint8_t *)bytes + size };
    if (!wire_get_varint(in, &version) || version != SUMMARY_VERSION ||
        !wire_get_varint(in, &start) || !wire_get_varint(in, &step) || !step ||
        !wire_get_varint(in, &count) || count > SUMMARY_STEP_LIMIT)
        return false;
    *grid = (struct grid){ (double)start / 1000, (double)step / 1000, (unsigned)count };
    return true;
}

bool summary_grid(const void *bytes, size_t size, struct grid *grid)
{
    struct wire_reader in;
    return get_grid(&in, bytes, size, grid);
}

static bool get_line(struct wire_reader *in, const struct grid *grid, series_visit *visit,
                     void *data)
{
    struct series_point point = { .span = grid->step };
    uint64_t columns[COLUMN_COUNT][SUMMARY_STEP_LIMIT];
    struct scale means, peaks;
    if (!series_get_name(in, &point.reading) || !get_scale(in, &means) || !get_scale(in, &peaks))
        return false;
    for (int c = 0; c < COLUMN_COUNT; c++)
        if (!get_column(in, columns[c], grid->points))
            return false;
    double step = series_metric(point.reading.series)->series.step;
    for (unsigned i = 0; visit && i < grid->points; i++) {
        if (!columns[MEASURED][i])
            continue;
        point.time = grid_time(grid, i + 1);
        point.seconds = grid->step * (double)columns[MEASURED][i] / WHOLE_STEP;
        double mean = to_steps(means, (double)columns[MEAN][i]);
        point.reading.value = mean * step;
        point.peak = to_steps(peaks, to_parts(peaks, mean) + (double)columns[EXCESS][i]) * step;
        visit(&point, data);
    }
    return true;
}

bool summary_decode(const void *bytes, size_t size, series_visit *visit, void *data)
{
    struct wire_reader in;
    struct grid grid;
    if (!get_grid(&in, bytes, size, &grid))
        return false;
    while (in.at < in.end)
        if (!get_line(&in, &grid, visit, data))
            return false;
    return true;
}
