/* Series are rates with gaps, so they give only the curve's shape. The totals give its size. */
#include "store/migration/old_curves.h"

#include "store/series/series.h"
#include "store/usage/curves.h"

#define CELL_SECONDS 60

/* The readings of one minute. */
struct cell {
    double sums[CURVE_VALUE_COUNT], counts[CURVE_VALUE_COUNT];
};

struct grid {
    double start;
    double begin; /* of the first reading's interval */
    GArray *cells;
};

static void note_point(const struct series_point *point, void *data)
{
    struct grid *grid = data;
    uint64_t series = point->reading.series;
    int value = series == SERIES_CPUS_BUSY         ? CURVE_CPU_USED
                : series == SERIES_GPU_UTILIZATION ? CURVE_GPU_USED
                : series == SERIES_POWER           ? CURVE_ENERGY
                                                   : CURVE_VALUE_COUNT;
    double place = ceil((point->time - grid->start) / CELL_SECONDS) - 1;
    if (value == CURVE_VALUE_COUNT || !(place >= 0 && place < grid->cells->len))
        return;
    struct cell *cell = &g_array_index(grid->cells, struct cell, (unsigned)place);
    cell->sums[value] += point->reading.value;
    cell->counts[value]++;
    grid->begin = fmin(grid->begin, point->time - point->interval);
}

/* A reading is a mean since the one before, so it also stands for the empty cells before it. */
static void fill_rates(const struct grid *grid, enum curve_value value, double *rates)
{
    const struct cell *cells = (const struct cell *)grid->cells->data;
    double rate = UNKNOWN;
    for (unsigned i = 0; i < grid->cells->len; i++)
        set_known(&rate, cells[i].sums[value] / cells[i].counts[value]);
    for (unsigned i = grid->cells->len; i-- > 0;) {
        set_known(&rate, cells[i].sums[value] / cells[i].counts[value]);
        rates[i] = rate;
    }
}

/* Sets one value in every knot except the last, which has the total already. */
static void set_values(const struct grid *grid, const struct job_usage *usage,
                       enum curve_value value, GArray *all)
{
    struct knot *knots = (struct knot *)all->data, *last = &knots[all->len - 1];
    g_autofree double *rates = g_new(double, grid->cells->len);
    fill_rates(grid, value, rates);
    /* The last knot ends the last cell. */
    const double *rate = rates + grid->cells->len - (all->len - 1);
    double sum = 0, total = last->values[value];
    for (unsigned i = 0; i + 1 < all->len; i++)
        sum += rate[i] * (knots[i + 1].time - knots[i].time);
    double origin = value == CURVE_CPU_USED ? usage->start : usage->first_seen;
    /* What the series do not account for was used before they begin, if there was time for it. */
    bool whole = knots[0].time - origin <= 2 * CELL_SECONDS;
    double devices = value == CURVE_GPU_USED ? known_or(usage->values[JOB_GPUS], 1) : 1;
    double scale = whole ? total / sum : fmin(devices, total / sum);
    for (unsigned i = all->len - 1; i-- > 0;) {
        double seconds = knots[i + 1].time - knots[i].time;
        double gain =
            known_or(known(sum) ? scale * rate[i] : UNKNOWN, total / (last->time - origin));
        knots[i].values[value] = fmax(knots[i + 1].values[value] - gain * seconds, 0);
    }
}

bool old_curves_rebuild(store_t *store, int64_t node, const struct job_usage *usage)
{
    const struct knot last = curves_first_knot(store, node, usage);
    double since = fmax(usage->first_seen, store->now - store->options->hub.keep_series);
    if (!(last.time - since > 2 * CELL_SECONDS))
        return false;
    g_autoptr(GArray) cells = g_array_new(FALSE, TRUE, sizeof(struct cell));
    struct grid grid = { floor(since / CELL_SECONDS) * CELL_SECONDS, last.time, cells };
    g_array_set_size(cells, (unsigned)ceil((last.time - grid.start) / CELL_SECONDS));
    store->series->read(store, (struct series_source){ node, usage->key, CELL_SECONDS }, since,
                        grid.start + (double)cells->len * CELL_SECONDS, note_point, &grid);
    double begin = fmax(grid.begin, since);
    if (!(last.time - begin > CELL_SECONDS))
        return false;

    g_autoptr(GArray) knots = g_array_new(FALSE, TRUE, sizeof(struct knot));
    for (unsigned i = (unsigned)((begin - grid.start) / CELL_SECONDS); i < cells->len; i++) {
        struct knot knot = { .time = fmax(grid.start + (double)i * CELL_SECONDS, begin) };
        g_array_append_val(knots, knot);
    }
    g_array_append_val(knots, last);
    for (int value = 0; value < CURVE_VALUE_COUNT; value++)
        set_values(&grid, usage, value, knots);

    struct curve curve = { 0 };
    for (unsigned i = 1; i < knots->len; i++) {
        const struct knot *next = &g_array_index(knots, struct knot, i);
        curves_extend(store, node, usage, &curve, next - 1, next, CELL_SECONDS);
    }
    curve_add_knot(&curve, &last);
    if (curve.count > 1)
        curves_store_piece(store, node, usage, &curve);
    return true;
}
