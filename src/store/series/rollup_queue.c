#include "store/series/rollup_queue.h"

#include <string.h>

#include "store/series/awaited.h"
#include "store/series/rollups.h"
#include "store/series/summary.h"
#include "util/clock.h"
#include "util/foreach.h"
#include "util/number.h"

/* A job usage that is shorter than this many rollups is as quick to read without them. */
#define FEWEST_ROLLUPS 2
#define ROLLUPS_AT_ONCE 81
#define SOURCES_AT_ONCE 100
/* A sample that a full spool has merged stands for time this long before its own. */
#define LONGEST_SAMPLE_SECONDS 1800
#define RETRY_SECONDS 300
#define OF_SOURCE "WHERE node = $1 AND owner = $2"

static void add(store_t *store, int64_t node, uint64_t owner, int level, double since, double until)
{
    sql_run(store->db,
            "INSERT INTO rollups_due (node, owner, level, since, until, due)"
            " VALUES ($1, $2, $3, $4, $5, $6)"
            " ON CONFLICT (node, owner) DO UPDATE SET until = $5, due = $6",
            sql_integer(node), sql_integer(owner), sql_integer(level),
            sql_integer((int64_t)fmax(since, 0)), sql_integer((int64_t)until),
            sql_real(store->now + store->series->delay));
}

/* A clock that has been set back dates samples into rollups that seemed complete. */
static void reopen(store_t *store, int64_t node, uint64_t owner, double time)
{
    G_STATIC_ASSERT(ROLLUP_LEVELS == 7);
    sql_run(store->db,
            "DELETE FROM rollups " OF_SOURCE
            " AND level IN (0, 1, 2, 3, 4, 5, 6) AND until >= $3 AND since <= $3",
            sql_integer(node), sql_integer(owner), sql_integer((int64_t)time));
}

void rollup_queue_note(store_t *store, int64_t node, const struct message *sample, double previous)
{
    int level = rollup_lowest_level(sample->values[MESSAGE_INTERVAL]);
    double span = (double)rollup_span(level), time = sample->values[MESSAGE_TIME];
    double until = floor(time / span) * span;
    if (!(previous < until || previous > time))
        return;
    reopen(store, node, 0, time);
    POINTERS_FOREACH (const struct job_usage, usage, sample->usages)
        reopen(store, node, usage->key, time);
    if (previous > time) {
        sql_run(store->db, "DELETE FROM rollups_due WHERE node = $1 AND until > $2",
                sql_integer(node), sql_integer((int64_t)time));
        return;
    }
    double kept_since = store->now - store->options->hub.keep_series;
    add(store, node, 0, level, kept_since, until);
    POINTERS_FOREACH (const struct job_usage, usage, sample->usages)
        if (until - usage->start >= FEWEST_ROLLUPS * span)
            add(store, node, usage->key, level, fmax(usage->start, kept_since), until);
}

struct rollup {
    int64_t until;
    GString *summary;
};

/* The work on one source. Its rollups cover the time from since to reached. */
struct work {
    struct series_source source;
    int level;
    int64_t since, reached, until;
    GArray *rollups;
    enum { ROLLED_UP, POSTPONED, DAMAGED } outcome;
};

static void work_free(void *data)
{
    struct work *work = data;
    ELEMENTS_FOREACH (struct rollup, rollup, work->rollups)
        g_string_free(rollup->summary, TRUE);
    g_array_unref(work->rollups);
    g_free(work);
}

/* Where the source's rollups of a level end, or 0. */
static int64_t level_end(store_t *store, const struct work *work, int level)
{
    return (int64_t)known_or(
        sql_number(store->db,
                   "SELECT until FROM rollups " OF_SOURCE
                   " AND level = $3 AND until <= $4 ORDER BY until DESC LIMIT 1",
                   sql_integer(work->source.node), sql_integer(work->source.owner),
                   sql_integer(level), sql_integer(work->until)),
        0);
}

static void roll_up_some(store_t *store, struct work *work)
{
    int64_t span = rollup_span(work->level), since = work->reached;
    unsigned count = (unsigned)MIN((work->until - since) / span, ROLLUPS_AT_ONCE);
    double step = work->source.step = (double)rollup_step(work->level);
    g_autoptr(downsampler_t) downsampler =
        downsampler_new((struct grid){ (double)since, step, count * ROLLUP_STEPS });
    work->reached += count * span;
    store->series->read(store, work->source, (double)since,
                        (double)work->reached + ceil(LONGEST_SAMPLE_SECONDS / step) * step,
                        downsampler_add, downsampler);
    for (unsigned i = 0; i < count; i++) {
        struct rollup rollup = { since + (i + 1) * span, g_string_new(NULL) };
        if (summary_encode(rollup.summary, downsampler, i * ROLLUP_STEPS, ROLLUP_STEPS,
                           SUMMARY_EXACT))
            g_array_append_val(work->rollups, rollup);
        else
            g_string_free(rollup.summary, TRUE);
    }
}

static void prepare(store_t *store, struct work *work, double awaited_before, double deadline)
{
    int64_t span = rollup_span(work->level), end = level_end(store, work, work->level);
    work->reached = work->since = MAX(work->since / span * span, end);
    if ((double)work->since < awaited_before) {
        work->outcome = POSTPONED;
        return;
    }
    while (work->reached + span <= work->until && !store->db->error) {
        roll_up_some(store, work);
        if (clock_steady() > deadline || work->rollups->len >= ROLLUPS_AT_ONCE)
            break;
    }
    if (!store->db->error)
        return;
    work->outcome = strstr(store->db->error->message, " is damaged") ? DAMAGED : POSTPONED;
    if (work->outcome == DAMAGED)
        sql_take_error(store->db, NULL);
}

GPtrArray *rollup_queue_prepare(store_t *store, double deadline)
{
    GPtrArray *prepared = g_ptr_array_new_with_free_func(work_free);
    g_autoptr(sql_rows) rows = sql_query(store->db,
                                         "SELECT node, owner, level, since, until FROM rollups_due"
                                         " WHERE due <= $1 ORDER BY due LIMIT $2",
                                         sql_real(store->now), sql_integer(SOURCES_AT_ONCE));
    double awaited_before = UNKNOWN;
    while ((!prepared->len || clock_steady() < deadline) && sql_next(rows)) {
        struct work *work = g_new(struct work, 1);
        *work = (struct work){ .source = { sql_get_integer(rows, 0), sql_get_integer(rows, 1), 0 },
                               .level = (int)sql_get_integer(rows, 2),
                               .since = sql_get_integer(rows, 3),
                               .until = sql_get_integer(rows, 4),
                               .rollups = g_array_new(FALSE, FALSE, sizeof(struct rollup)) };
        if (!prepared->len)
            awaited_before = series_awaited_before(store);
        g_ptr_array_add(prepared, work);
        prepare(store, work, awaited_before, deadline);
    }
    return prepared;
}

static void insert(store_t *store, const struct work *work, int level, int64_t since,
                   const struct rollup *rollup)
{
    sql_run(store->db,
            "INSERT INTO rollups (node, owner, level, since, until, data)"
            " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
            sql_integer(work->source.node), sql_integer(work->source.owner), sql_integer(level),
            sql_integer(since), sql_integer(rollup->until), sql_bytes(rollup->summary));
}

/* Joins the level below into the first rollup after the given time that would not be empty. Returns
 * its end, or 0 if it is not complete yet. */
static int64_t join_next(store_t *store, const struct work *work, int level, int64_t after)
{
    int64_t span = rollup_span(level), since = 0, until = 0;
    g_autoptr(downsampler_t) downsampler = NULL;
    g_autoptr(sql_rows) rows = sql_query(
        store->db,
        "SELECT since, until, data FROM rollups " OF_SOURCE
        " AND level = $3 AND until > $4 AND until <= $5 ORDER BY until LIMIT $6",
        sql_integer(work->source.node), sql_integer(work->source.owner), sql_integer(level - 1),
        sql_integer(after), sql_integer(work->reached / span * span),
        sql_integer(span / rollup_span(level - 1)));
    bool sound = true;
    while (sql_next(rows)) {
        if (!downsampler) {
            since = sql_get_integer(rows, 0);
            until = (since / span + 1) * span;
            downsampler = downsampler_new(
                (struct grid){ (double)(until - span), (double)rollup_step(level), ROLLUP_STEPS });
        }
        struct sql_value summary = sql_get_bytes(rows, 2);
        sound &= summary_decode(summary.bytes, summary.size, downsampler_add, downsampler);
    }
    if (!downsampler || !sound)
        return 0;
    struct rollup rollup = { until, g_string_truncate(store->scratch, 0) };
    summary_encode(rollup.summary, downsampler, 0, ROLLUP_STEPS, SUMMARY_EXACT);
    insert(store, work, level, since, &rollup);
    return until;
}

static void store_rollups(store_t *store, const struct work *work)
{
    ELEMENTS_FOREACH (const struct rollup, rollup, work->rollups)
        insert(store, work, work->level, rollup->until - rollup_span(work->level), rollup);
    for (int level = work->level + 1; level < ROLLUP_LEVELS; level++) {
        int64_t last = work->reached / rollup_span(level) * rollup_span(level);
        if (last <= work->since)
            break;
        int64_t end = level_end(store, work, level);
        do
            end = join_next(store, work, level, end);
        while (end && end < last);
    }
}

void rollup_queue_store(store_t *store, const GPtrArray *prepared)
{
    POINTERS_FOREACH (const struct work, work, prepared) {
        struct sql_value node = sql_integer(work->source.node);
        struct sql_value owner = sql_integer(work->source.owner);
        bool postponed = work->outcome == POSTPONED;
        /* The clock may have been set back meanwhile. */
        if (!(sql_number(store->db, "SELECT until FROM rollups_due " OF_SOURCE, node, owner) >=
              (double)work->until))
            continue;
        if (work->outcome == ROLLED_UP)
            store_rollups(store, work);
        /* Samples that came meanwhile have moved until and due, and keep the row. */
        if (work->outcome == DAMAGED ||
            (!postponed && work->reached + rollup_span(work->level) > work->until))
            sql_run(store->db, "DELETE FROM rollups_due " OF_SOURCE " AND until = $3", node, owner,
                    sql_integer(work->until));
        else
            sql_run(store->db,
                    "UPDATE rollups_due SET since = $3,"
                    " due = CASE WHEN due < $4 THEN $4 ELSE due END " OF_SOURCE,
                    node, owner, sql_integer(postponed ? work->since : work->reached),
                    sql_real(store->now + (postponed ? RETRY_SECONDS : 0)));
    }
}
