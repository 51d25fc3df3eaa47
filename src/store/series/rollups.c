#include "store/series/rollups.h"

#include <math.h>

#include "store/series/summary.h"

#define SHORTEST_STEP_SECONDS 200
/* With a factor of 3, ten times the length is two levels higher, and has about as many steps. */
#define LEVEL_FACTOR 3
#define FEWEST_SAMPLES_IN_STEP 12
#define FEWEST_STEPS_IN_POINT 2
#define STEPS_BESIDE_ROLLUPS 64
#define EXPIRE_AT_ONCE 2000
#define MILLISECOND 0.001

int64_t rollup_step(int level)
{
    int64_t step = SHORTEST_STEP_SECONDS;
    for (; level > 0; level--)
        step *= LEVEL_FACTOR;
    return step;
}

int rollup_lowest_level(double interval)
{
    int level = 0;
    while (level + 1 < ROLLUP_LEVELS &&
           (double)rollup_step(level) < FEWEST_SAMPLES_IN_STEP * interval)
        level++;
    return level;
}

/* -1 if only the samples are fine enough. */
static int level_for(double step)
{
    int level = -1;
    while (level + 1 < ROLLUP_LEVELS &&
           (double)rollup_step(level + 1) * FEWEST_STEPS_IN_POINT <= step)
        level++;
    return level;
}

double rollup_resolution(double step, double interval)
{
    int level = level_for(step);
    return level < rollup_lowest_level(interval) ? interval : (double)rollup_step(level);
}

struct scan {
    store_t *store;
    struct series_source source;
    double since, until, end;
    downsampler_t *downsampler;
};

static void add_if_inside(const struct series_point *point, void *data)
{
    const struct scan *scan = data;
    if (point->time > scan->since && point->time - point->span < scan->until)
        downsampler_add(point, scan->downsampler);
}

/* Beside rollups, an engine that aggregates must use short steps that line up with theirs. */
static double step_beside_rollups(double seconds, double step)
{
    int level = 0;
    while (level < level_for(step) && seconds > STEPS_BESIDE_ROLLUPS * (double)rollup_step(level))
        level++;
    return (double)rollup_step(level);
}

static void read_samples(const struct scan *scan, double since, double until)
{
    struct series_source source = scan->source;
    bool after_rollup = since > scan->since;
    if (after_rollup && since > scan->end)
        return;
    if (after_rollup) {
        double seconds = fmin(until, scan->end + MILLISECOND) - since;
        source.step = step_beside_rollups(seconds, source.step);
        until = since + ceil(seconds / source.step) * source.step;
        since += MILLISECOND;
    } else if (until < scan->until) {
        source.step = step_beside_rollups(until - since, source.step);
    }
    scan->store->series->read(scan->store, source, since, until, downsampler_add,
                              scan->downsampler);
}

static void read_level(struct scan *scan, int level, double since, double until)
{
    if (since >= until)
        return;
    if (level < 0) {
        read_samples(scan, since, until);
        return;
    }
    struct sql *db = scan->store->db;
    sql_rows *rows = sql_query(
        db,
        "SELECT since, until, data FROM rollups WHERE node = $1 AND owner = $2"
        " AND level = $3 AND until > $4 AND until < $5 ORDER BY until",
        sql_integer(scan->source.node), sql_integer(scan->source.owner), sql_integer(level),
        sql_integer((int64_t)since), sql_integer((int64_t)ceil(until) + rollup_span(level)));
    /* A source's first rollup can begin late, and then lies within the one of the level above. */
    while (sql_next(rows) && sql_get_real(rows, 0) < until) {
        read_level(scan, level - 1, since, sql_get_real(rows, 0));
        since = sql_get_real(rows, 1);
        struct sql_value summary = sql_get_bytes(rows, 2);
        if (!summary_decode(summary.bytes, summary.size, add_if_inside, scan))
            sql_fail(db, "a rollup of series is damaged");
    }
    sql_finish(rows);
    read_level(scan, level - 1, since, until);
}

void rollups_read(store_t *store, struct series_source source, double since, double until,
                  double end, downsampler_t *downsampler)
{
    source.step = downsampler_grid(downsampler)->step;
    struct scan scan = { store, source, fmax(since, 0), fmin(until, 1e12), end, downsampler };
    read_level(&scan, level_for(source.step), scan.since, scan.until);
}

bool rollups_expire(store_t *store, double before)
{
    struct sql_value cut = sql_integer((int64_t)fmax(before, 0));
    sql_run(store->db,
            "DELETE FROM rollups WHERE id IN (SELECT id FROM rollups WHERE until < $1 LIMIT $2)",
            cut, sql_integer(EXPIRE_AT_ONCE));
    return sql_number(store->db, "SELECT until FROM rollups WHERE until < $1 LIMIT 1", cut) >= 0;
}
