#include "store/series/outlining.h"

#include <string.h>

#include "store/jobs/jobs.h"
#include "store/series/awaited.h"
#include "store/series/outline.h"
#include "store/series/outline_queue.h"
#include "store/series/summary.h"
#include "util/clock.h"
#include "util/foreach.h"
#include "util/number.h"

/* An outline may have a point for so many node-seconds, within these limits. */
#define NODE_SECONDS_IN_POINT (4 * 3600)
#define POINTS_OF_SMALL_RUN 32
#define POINTS_OF_WIDE_RUN 256
#define POINT_LIMIT 1024
#define SHORTEST_STEP_SECONDS 60
#define SHORTEST_WIDE_STEP_SECONDS 15
/* A finished outline that is read only once the series have expired is rounded to these. */
#define PARTS_OF_PEAK 100
/* The nodes of a running job have all reported up to this many intervals ago. */
#define LATE_INTERVALS 3
#define RUNS_AT_ONCE 200
#define RETRY_SECONDS 300
#define AWAITING_SECONDS 3600

struct work {
    int64_t job;
    double due, pause; /* it is due again after the pause, unless that is unknown */
    double since;      /* of the samples that it still needs */
    struct outline_basis basis;
    GString *summary; /* NULL if the outline stays as it is */
    bool is_void;     /* there is nothing to outline */
};

static void work_free(void *data)
{
    struct work *work = data;
    if (work->summary)
        g_string_free(work->summary, TRUE);
    g_free(work);
}

/* The step only ever doubles, so that the points of a growing outline join in pairs. */
static struct grid grid_of(const job_sources_t *sources, const outline_t *outline)
{
    double seconds = sources->end - sources->start;
    bool wide = sources->nodes >= MANY_NODES;
    double points = fmin(sources->nodes * seconds / NODE_SECONDS_IN_POINT, POINT_LIMIT);
    points = fmax(points, wide ? POINTS_OF_WIDE_RUN : POINTS_OF_SMALL_RUN);
    double step = wide ? SHORTEST_WIDE_STEP_SECONDS : SHORTEST_STEP_SECONDS;
    bool keeps_points = outline->summary && outline->until > outline->grid.start;
    while (step < sources->interval || step * floor(points) < seconds ||
           (keeps_points && step < outline->grid.step))
        step *= 2;
    return (struct grid){ sources->start, step, (unsigned)fmax(ceil(seconds / step), 1) };
}

/* How far to go from since in one turn, which must be short however large the run is. */
static double end_of_turn(const store_t *store, const job_sources_t *sources,
                          const struct grid *grid, double since, double until)
{
    double first = floor((since - grid->start) / grid->step + 1e-4), steps = grid->points - first;
    while (steps > 1 && job_sources_are_slow(store, sources, steps * grid->step, grid->step))
        steps = ceil(steps / 2);
    return fmin(until, grid_time(grid, first + steps));
}

static void prepare(store_t *store, struct work *work, double awaited_before)
{
    g_auto(job_sources_t) sources = job_sources_load(store, work->job);
    g_auto(outline_t) outline = outline_load(store, work->job, &sources);
    work->is_void = !sources.nodes;
    if (work->is_void)
        return;
    double goal = sources.end;
    if (sources.running) {
        goal = fmin(goal, store->now - store->series->delay -
                              LATE_INTERVALS * known_or(sources.interval, 0));
        work->pause = outline_queue_pause(store, sources.nodes);
    }
    work->since = fmax(outline.until, sources.start);
    if (work->since >= goal)
        return;
    if (work->since < awaited_before) {
        work->pause = fmin(outline_queue_pause(store, sources.nodes), AWAITING_SECONDS);
        return;
    }
    struct grid grid = grid_of(&sources, &outline);
    double until = end_of_turn(store, &sources, &grid, work->since, goal);
    g_autoptr(downsampler_t) downsampler = downsampler_new(grid);
    outline_extend(store, &outline, &sources, work->since, until, downsampler);
    bool finished = until >= goal && !sources.running;
    work->summary = g_string_new(NULL);
    bool any =
        summary_encode(work->summary, downsampler, 0, grid.points,
                       finished && sources.nodes < MANY_NODES ? PARTS_OF_PEAK : SUMMARY_EXACT);
    work->is_void = finished && !any;
    work->basis = outline_basis_of(&sources, until);
    work->since = until;
    if (until < goal)
        work->pause = 0;
}

GPtrArray *outlining_prepare(store_t *store, double deadline)
{
    GPtrArray *prepared = g_ptr_array_new_with_free_func(work_free);
    g_autoptr(sql_rows) rows = sql_query(
        store->db, "SELECT job, due, since FROM outlines_due WHERE due <= $1 ORDER BY due LIMIT $2",
        sql_real(store->now), sql_integer(RUNS_AT_ONCE));
    double awaited_before = UNKNOWN;
    while ((!prepared->len || clock_steady() < deadline) && sql_next(rows)) {
        const struct work undone = { .job = sql_get_integer(rows, 0),
                                     .due = sql_get_real(rows, 1),
                                     .pause = UNKNOWN,
                                     .since = sql_get_real(rows, 2) };
        struct work *work = g_new(struct work, 1);
        *work = undone;
        if (!prepared->len)
            awaited_before = series_awaited_before(store);
        prepare(store, work, awaited_before);
        if (store->db->error) {
            if (work->summary)
                g_string_free(work->summary, TRUE);
            *work = undone;
            /* Damage does not heal, and must not hold up the other runs. */
            if (strstr(store->db->error->message, " is damaged"))
                sql_take_error(store->db, NULL);
            else
                work->pause = RETRY_SECONDS;
        }
        g_ptr_array_add(prepared, work);
    }
    return prepared;
}

void outlining_store(store_t *store, const GPtrArray *prepared)
{
    if (prepared->len)
        sql_lock(store->db, JOBS_LOCK);
    POINTERS_FOREACH (const struct work, work, prepared) {
        struct sql_value job = sql_integer(work->job), due = sql_real(work->due);
        if (work->is_void)
            sql_run(store->db, "DELETE FROM outlines WHERE id = $1", job);
        else if (work->summary)
            outline_save(store, work->job, &work->basis, work->summary);
        /* A run that has changed meanwhile has another due, and keeps it. */
        if (known(work->pause))
            sql_run(store->db,
                    "UPDATE outlines_due SET due = $3, since = $4 WHERE job = $1 AND due = $2", job,
                    due, sql_real(store->now + work->pause), sql_real(work->since));
        else
            sql_run(store->db, "DELETE FROM outlines_due WHERE job = $1 AND due = $2", job, due);
    }
}
