/* Which run a part belongs to. */
#include "store/jobs/runs.h"

#include <string.h>

#include "format/wire/layouts.h"
#include "scheduler/hosts.h"
#include "store/accounting/open_runs.h"
#include "store/jobs/jobs.h"
#include "store/jobs/run_list.h"
#include "store/usage/curves.h"
#include "util/number.h"

/* True if the run was over on this node before the part began. */
static bool was_over_here(store_t *store, const struct run *run, int64_t node,
                          const struct part *part)
{
    g_autoptr(sql_rows) rows = sql_query(
        store->db, "SELECT data FROM parts WHERE job = $1 AND node = $2 AND part_key <> $3",
        sql_integer(run->id), sql_integer(node), sql_integer(part->key));
    bool over = false;
    while (sql_next(rows)) {
        g_autoptr(part_t) other = part_new();
        store_decode(store, sql_get_bytes(rows, 0), &part_layout, other);
        if (!(other->flags & PART_CLOSED) || other->flags & PART_STEPS_ONLY ||
            other->end > part->first_seen + ROUNDING_SECONDS)
            return false;
        over = true;
    }
    return over;
}

static bool ran_beside(store_t *store, const struct run *run, const struct part *part)
{
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, NULL);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *other = parts->pdata[i];
        if (part->start < other->end && other->start < part->end)
            return true;
    }
    return false;
}

/* A job of one node has run again, unless it was on both at once and its owner hid that. A service
 * or a container of --jobs-under has the same name on every node, and is no one job. */
static bool is_elsewhere(store_t *store, const struct run *run, int64_t node,
                         const struct part *part)
{
    bool service = strcmp(part->manager, "cgroup") == 0;
    return (service || (run->seen && part->is.nodes == 1)) &&
           !known(sql_number(store->db,
                             "SELECT node FROM parts WHERE job = $1 AND node = $2 LIMIT 1",
                             sql_integer(run->id), sql_integer(node))) &&
           (service || !ran_beside(store, run, part));
}

/* A cgroup can be empty in mid run: for a moment between two scripts, or between two tasks of a job
 * that goes on elsewhere. */
static bool has_only_paused(store_t *store, const struct run *run, const struct part *part)
{
    if (!(part->flags & PART_RESUMED))
        return false;
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, NULL);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *other = parts->pdata[i];
        if (other->key != part->key &&
            (!(other->flags & PART_CLOSED) || other->end > part->first_seen - ROUNDING_SECONDS))
            return true;
    }
    return false;
}

static bool part_fits(store_t *store, const struct run *run, const struct stored_node *node,
                      const struct part *part)
{
    const struct verdict *verdict = run->verdict;
    if (!run_is_in_cluster(run, part->is.cluster) &&
        !(verdict && verdict->hosts && hosts_contain(verdict->hosts, node->state->node)))
        return false;
    bool final = verdict_is_final(verdict);
    /* A database that is behind calls a run running when the next has begun. */
    if (verdict && (final || !restarts_differ(run->restarts, part->is.restarts))) {
        double until = known_or(verdict->values[VERDICT_END], verdict->values[VERDICT_ASKED]);
        if (part->start < until - ROUNDING_SECONDS && part->end > run->start + ROUNDING_SECONDS)
            return true;
    }
    if (restarts_differ(run->restarts, part->is.restarts))
        return false;
    double slack = !run->seen            ? SKEW_SECONDS
                   : part->is.nodes == 1 ? ROUNDING_SECONDS
                                         : NEAR_SECONDS;
    double until = run->end + slack;
    if (run->running)
        until = INFINITY;
    else if (run->steps_only && !final)
        until = run->end + BETWEEN_STEPS_SECONDS;
    return part->start < until && part->end > run->start - slack &&
           !is_elsewhere(store, run, node->id, part) &&
           (!was_over_here(store, run, node->id, part) || has_only_paused(store, run, part));
}

/* True if the run has its verdict only for being near it, and the part shows whose it is. */
static bool has_verdict_of(store_t *store, const struct run *run, int64_t node,
                           const struct part *part)
{
    if (!run->verdict || !run->seen || !run_is_in_cluster(run, part->is.cluster) ||
        part->end < run->start || part->start >= run->verdict->values[VERDICT_END] ||
        !(restarts_differ(run->restarts, part->is.restarts) ||
          is_elsewhere(store, run, node, part) || was_over_here(store, run, node, part)))
        return false;
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, NULL);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *other = parts->pdata[i];
        if (other->key != part->key && other->end > run->start + ROUNDING_SECONDS)
            return false;
    }
    return true;
}

/* Returns NULL, or a verdict to store again once the part has its run. */
static struct verdict *take_back_verdict(store_t *store, GArray *runs, int64_t node,
                                         const struct part *part)
{
    RUNS_FOREACH (runs, run) {
        if (!has_verdict_of(store, run, node, part))
            continue;
        sql_run(store->db, "UPDATE jobs SET verdict = NULL WHERE id = $1", sql_integer(run->id));
        jobs_settle(store, run->id);
        return g_steal_pointer(&run->verdict);
    }
    return NULL;
}

/* former is the run that has a watch of this part already, or 0. */
static int64_t run_for_part(store_t *store, GArray *runs, const struct stored_node *node,
                            const struct part *part, int64_t former)
{
    struct run *chosen = NULL;
    RUNS_FOREACH (runs, run) {
        /* Its description may have come only now, and show that it is a later run's. */
        bool stays = run->id == former &&
                     (run->verdict || !restarts_differ(run->restarts, part->is.restarts));
        if (!stays && !part_fits(store, run, node, part))
            continue;
        if (!chosen || !chosen->verdict || !run->verdict)
            chosen = run_merge(store, chosen, run);
        else if (stays || (chosen->id != former && chosen->start < run->start &&
                           part_is_of_later(part, chosen->start, run->start)))
            chosen = run;
    }
    if (chosen)
        return chosen->id;
    int64_t job = run_add(store, runs, part->manager, &part->is, part->start);
    open_runs_add(store, job, part->manager, part->is.id);
    return job;
}

static void save_part(store_t *store, int64_t row, int64_t job, int64_t node,
                      const struct part *part)
{
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct reading));
    struct part stored = *part;
    stored.readings = none;
    struct sql_value data = store_encode(store, &part_layout, &stored);
    if (row)
        sql_run(store->db, "UPDATE parts SET data = $2 WHERE id = $1", sql_integer(row), data);
    else
        sql_run(store->db,
                "INSERT INTO parts (job, node, part_key, watch, data) VALUES ($1, $2, $3, $4, $5)",
                sql_integer(job), sql_integer(node), sql_integer(part->key),
                sql_integer(part->watch), data);
}

/* Returns the row of this very watch, or 0, and sets *job to the run of any watch of the part. */
static int64_t find_watch(store_t *store, int64_t node, struct part *part, int64_t *job)
{
    g_autoptr(sql_rows) rows = sql_query(
        store->db, "SELECT id, job, watch, data FROM parts WHERE node = $1 AND part_key = $2",
        sql_integer(node), sql_integer(part->key));
    while (sql_next(rows)) {
        *job = sql_get_integer(rows, 1);
        if ((uint64_t)sql_get_integer(rows, 2) != part->watch)
            continue;
        g_autoptr(part_t) stored = part_new();
        if (store_decode(store, sql_get_bytes(rows, 3), &part_layout, stored))
            part_place(part, stored->first_seen);
        /* Its node was silent, and has come back with what it had spooled. */
        if (!part->curve && stored->flags & PART_CLOSED)
            curves_follow(store, node, part, stored, UNKNOWN);
        return sql_get_integer(rows, 0);
    }
    return 0;
}

void runs_store_part(store_t *store, const struct stored_node *node, struct part *part)
{
    if (!part->is.id && !(part->flags & PART_CLOSED))
        return;
    if (!part->is.id)
        part->is.id = g_strdup_printf("unknown-%016" G_GINT64_MODIFIER "x", part->key);
    sql_lock(store->db, JOBS_LOCK);
    int64_t former = 0, row = find_watch(store, node->id, part, &former);
    g_autoptr(GArray) runs = runs_for_part(store, node->id, part);
    g_autoptr(verdict_t) verdict = take_back_verdict(store, runs, node->id, part);
    if (verdict) {
        g_array_unref(runs);
        runs = runs_for_part(store, node->id, part);
    }
    int64_t job = run_for_part(store, runs, node, part, former);
    save_part(store, row, job, node->id, part);
    if (former && former != job) {
        sql_run(store->db, "UPDATE parts SET job = $1 WHERE node = $2 AND part_key = $3",
                sql_integer(job), sql_integer(node->id), sql_integer(part->key));
        jobs_settle(store, former);
    }
    jobs_note_part(store, job, part);
    if (verdict)
        runs_store_verdict(store, verdict);
}

void runs_store_own(store_t *store, const struct part *part, const struct verdict *verdict)
{
    sql_lock(store->db, JOBS_LOCK);
    g_autoptr(GArray) runs = runs_of(store, part->manager, part->is.id);
    if (runs->len)
        return;
    int64_t job = run_add(store, runs, part->manager, &part->is, part->start);
    struct verdict with_host = *verdict;
    with_host.hosts = part->node;
    save_part(store, 0, job, 0, part);
    run_save_verdict(store, job, &with_host);
    jobs_settle(store, job);
}
