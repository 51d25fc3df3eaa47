#include "store/series/outline.h"

#include "store/series/summary.h"
#include "util/foreach.h"
#include "util/number.h"

#define DAMAGED "the outline of a job is damaged"
/* In steps: how far two times may differ by rounding. */
#define SLACK 1e-4

static double step_before(const struct grid *grid, double time)
{
    return grid_time(grid, fmax(floor((time - grid->start) / grid->step + SLACK), 0));
}

static bool still_holds(sql_rows *row, int column, const job_sources_t *sources)
{
    return job_sources_digest(sources, sql_get_real(row, column)) ==
           sql_get_integer(row, column + 1);
}

outline_t outline_load(store_t *store, int64_t job, const job_sources_t *sources)
{
    outline_t outline = { .until = sources->start };
    g_autoptr(sql_rows) row =
        sql_query(store->db,
                  "SELECT data, until, digest, sure_until, sure_digest FROM outlines WHERE id = $1",
                  sql_integer(job));
    if (!sources->nodes || !sql_next(row))
        return outline;
    struct sql_value bytes = sql_get_bytes(row, 0);
    if (!summary_grid(bytes.bytes, bytes.size, &outline.grid)) {
        sql_fail(store->db, DAMAGED);
        return outline;
    }
    outline.summary = g_string_new_len(bytes.bytes, (gssize)bytes.size);
    outline.until = sql_get_real(row, 1);
    if (still_holds(row, 1, sources))
        return outline;
    /* Where the series have expired, nothing could replace the outline. */
    double sure = store->now - store->options->hub.keep_series + outline.grid.step;
    if (sure >= outline.until)
        return outline;
    if (still_holds(row, 3, sources))
        sure = fmax(sure, sql_get_real(row, 3));
    outline.until = step_before(&outline.grid, sure);
    return outline;
}

void outline_clear(outline_t *outline)
{
    if (outline->summary)
        g_string_free(outline->summary, TRUE);
}

struct believed {
    double until;
    series_visit *visit;
    void *data;
};

static void visit_believed(const struct series_point *point, void *data)
{
    const struct believed *believed = data;
    if (point->time - point->span * (1 - SLACK) < believed->until)
        believed->visit(point, believed->data);
}

void outline_each(store_t *store, const outline_t *outline, series_visit *visit, void *data)
{
    if (outline->summary &&
        !summary_decode(outline->summary->str, outline->summary->len, visit_believed,
                        &(struct believed){ outline->until, visit, data }))
        sql_fail(store->db, DAMAGED);
}

static void add_sums(store_t *store, const job_sources_t *sources, struct grid piece,
                     downsampler_t *downsampler)
{
    g_autoptr(downsampler_t) sums = downsampler_new(piece);
    /* A sample at the very start belongs to the time before. */
    job_sources_sum(store, sources, piece.start + 0.001, grid_time(&piece, piece.points + 1), sums);
    downsampler_each_whole(sums, downsampler_add, downsampler);
}

void outline_extend(store_t *store, const outline_t *outline, const job_sources_t *sources,
                    double since, double until, downsampler_t *downsampler)
{
    const struct grid *grid = downsampler_grid(downsampler);
    double slack = SLACK * grid->step;
    outline_each(store, outline, downsampler_add, downsampler);
    since = fmax(fmax(since, grid->start), outline->until);
    until = fmin(until, sources->end);
    /* A part of a step is summed by itself, so that it joins the rest with its true weight. */
    while (since < until) {
        double start = step_before(grid, since), steps = (until - since) / grid->step;
        struct grid piece = { since, fmin(start + grid->step, until) - since, 1 };
        if (since - start < slack && steps > 1) {
            piece.step = grid->step;
            piece.points = (unsigned)(until < sources->end ? steps + SLACK : ceil(steps - SLACK));
        }
        add_sums(store, sources, piece, downsampler);
        since = grid_time(&piece, piece.points);
        if (until - since < 0.01)
            break;
    }
}

struct outline_basis outline_basis_of(const job_sources_t *sources, double until)
{
    double sure = until;
    ELEMENTS_FOREACH (const struct job_source, source, sources->list)
        if (!source->ended)
            sure = fmin(sure, source->end);
    return (struct outline_basis){
        { until, sure }, { job_sources_digest(sources, until), job_sources_digest(sources, sure) }
    };
}

void outline_save(store_t *store, int64_t job, const struct outline_basis *basis,
                  const GString *summary)
{
    sql_run(store->db,
            "INSERT INTO outlines (id, until, digest, sure_until, sure_digest, data)"
            " SELECT id, $2, $3, $4, $5, $6 FROM jobs WHERE id = $1 ON CONFLICT (id) DO UPDATE"
            " SET until = $2, digest = $3, sure_until = $4, sure_digest = $5, data = $6",
            sql_integer(job), sql_real(basis->until[0]), sql_integer(basis->digest[0]),
            sql_real(basis->until[1]), sql_integer(basis->digest[1]), sql_bytes(summary));
}
