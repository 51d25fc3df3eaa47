/* An id can stand for several runs: after a requeue, or when the scheduler's numbers wrap. Nodes
 * and the scheduler report in any order and hours apart, so each piece joins the runs that it fits
 * in time, and runs that one piece fits are merged. */
#include "store/runs.h"

#include <string.h>

#include "net/layouts.h"
#include "scheduler/hosts.h"
#include "store/jobs.h"
#include "util/number.h"

#define ROUNDING_SECONDS 1 /* schedulers count whole seconds */
#define NEAR_SECONDS 10    /* how far the clocks of two nodes can be apart, as the hub dates them */
/* How far the scheduler's clock may be off before a job would be counted twice. */
#define SKEW_SECONDS 120
#define BETWEEN_STEPS_SECONDS 86400
#define MANY_RUNS "16"

struct run {
    int64_t id;
    char *cluster;
    unsigned number;
    double start, end, restarts;
    bool running, steps_only, seen;
    struct verdict *verdict;
};

static void run_clear(void *data)
{
    struct run *run = data;
    g_free(run->cluster);
    verdict_free(run->verdict);
}

#define SELECT_RUNS                                                                                \
    "SELECT id, cluster, run, start_time, end_time, restarts, state, steps_only, nodes_seen,"      \
    " verdict FROM jobs "

static GArray *read_runs(store_t *store, sql_rows *query)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct run));
    g_array_set_clear_func(runs, run_clear);
    g_autoptr(sql_rows) rows = query;
    while (sql_next(rows)) {
        struct run run = { sql_get_integer(rows, 0),
                           g_strdup(sql_get_text(rows, 1)),
                           sql_get_integer(rows, 2),
                           sql_get_real(rows, 3),
                           sql_get_real(rows, 4),
                           sql_get_real(rows, 5),
                           strcmp(sql_get_text(rows, 6), STATE_RUNNING) == 0,
                           sql_get_integer(rows, 7),
                           sql_get_integer(rows, 8) > 0,
                           jobs_decode_verdict(store, sql_get_bytes(rows, 9)) };
        g_array_append_val(runs, run);
    }
    return runs;
}

static GArray *runs_of(store_t *store, const char *manager, const char *id)
{
    return read_runs(store, sql_query(store->db,
                                      SELECT_RUNS "WHERE job_id = $1 AND manager = $2 ORDER BY id",
                                      sql_text(id), sql_text(manager)));
}

/* A service of --jobs-under is a run on every node. Of those, only this node's can fit the part,
 * and the newest gives the next number. */
static GArray *runs_for_part(store_t *store, int64_t node, const struct part *part)
{
    struct sql_value id = sql_text(part->is.id);
    if (strcmp(part->manager, "cgroup") != 0 ||
        !known(sql_number(store->db,
                          "SELECT id FROM jobs WHERE job_id = $1 LIMIT 1 OFFSET " MANY_RUNS, id)))
        return runs_of(store, part->manager, part->is.id);
    double newest = sql_number(store->db,
                               "SELECT id FROM jobs WHERE job_id = $1 AND manager = 'cgroup'"
                               " AND ($2 = '' OR cluster IN ('', $2)) ORDER BY id DESC LIMIT 1",
                               id, sql_text(part->is.cluster ?: ""));
    /* The || keeps the planner from the index of ids. */
    return read_runs(store,
                     sql_query(store->db,
                               SELECT_RUNS
                               "WHERE id IN (SELECT job FROM parts WHERE node = $2 UNION SELECT $3)"
                               " AND job_id || '' = $1 AND manager = 'cgroup' ORDER BY id",
                               id, sql_integer(node), sql_integer((int64_t)known_or(newest, 0))));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define RUNS_FOREACH(runs, run)                                                                    \
    for (struct run *run = (struct run *)(runs)->data,                                             \
                    *end_ = (runs)->len ? (run) + (runs)->len : (run);                             \
         (run) != end_; (run)++)
// NOLINTEND(bugprone-macro-parentheses)

static bool same_cluster(const struct run *run, const char *cluster)
{
    return !cluster || !*run->cluster || strcmp(run->cluster, cluster) == 0;
}

static bool restarts_differ(double a, double b)
{
    return known(a) && known(b) && a != b;
}

static int64_t add_run(store_t *store, const GArray *runs, const char *manager,
                       const struct job_identity *is, double start)
{
    unsigned number = 0;
    RUNS_FOREACH (runs, run)
        if (same_cluster(run, is->cluster))
            number = MAX(number, run->number);
    return sql_insert(
        store->db,
        "INSERT INTO jobs (cluster, manager, job_id, run, start_time, end_time, state)"
        " VALUES ($1, $2, $3, $4, $5, $5, '" STATE_ENDED "')",
        sql_text(is->cluster ?: ""), sql_text(manager), sql_text(is->id), sql_integer(number + 1),
        sql_real(start));
}

static void save_verdict(store_t *store, int64_t job, const struct verdict *verdict)
{
    struct sql_value bytes = store_encode(store, &verdict_layout, verdict);
    sql_run(store->db, "UPDATE jobs SET verdict = $2 WHERE id = $1", sql_integer(job), bytes);
}

/* Returns the one that remains: the earlier, unless only the later has a verdict. */
static struct run *merge(store_t *store, struct run *earlier, struct run *later)
{
    if (!earlier)
        return later;
    if (earlier->verdict && later->verdict)
        return earlier;
    if (later->verdict) {
        earlier->verdict = g_steal_pointer(&later->verdict);
        save_verdict(store, earlier->id, earlier->verdict);
    }
    sql_run(store->db, "UPDATE parts SET job = $1 WHERE job = $2", sql_integer(earlier->id),
            sql_integer(later->id));
    jobs_remove(store, later->id);
    return earlier;
}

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

/* A job of one node has run again. A service or a container of --jobs-under has the same name on
 * every node, and is no one job. */
static bool is_elsewhere(store_t *store, const struct run *run, int64_t node,
                         const struct part *part)
{
    return ((run->seen && part->is.nodes == 1) || strcmp(part->manager, "cgroup") == 0) &&
           !known(sql_number(store->db,
                             "SELECT node FROM parts WHERE job = $1 AND node = $2 LIMIT 1",
                             sql_integer(run->id), sql_integer(node)));
}

static bool part_fits(store_t *store, const struct run *run, const struct stored_node *node,
                      const struct part *part)
{
    const struct verdict *verdict = run->verdict;
    if (!same_cluster(run, part->is.cluster) &&
        !(verdict && verdict->hosts && hosts_contain(verdict->hosts, node->state->node)))
        return false;
    bool final = verdict && known(verdict->values[VERDICT_END]);
    if (verdict) {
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
           !is_elsewhere(store, run, node->id, part) && !was_over_here(store, run, node->id, part);
}

/* For a part that fits two runs of the scheduler's, of which the first may have no known end. */
static bool is_of_later(const struct part *part, double earlier_start, double later_start)
{
    return part->start > fmax((earlier_start + later_start) / 2, later_start - NEAR_SECONDS);
}

/* True if the run has its verdict only for being near it, and the part shows whose it is. */
static bool has_verdict_of(store_t *store, const struct run *run, int64_t node,
                           const struct part *part)
{
    if (!run->verdict || !run->seen || !same_cluster(run, part->is.cluster) ||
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
            chosen = merge(store, chosen, run);
        else if (stays || (chosen->id != former && chosen->start < run->start &&
                           is_of_later(part, chosen->start, run->start)))
            chosen = run;
    }
    return chosen ? chosen->id : add_run(store, runs, part->manager, &part->is, part->start);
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

static bool was_seen_before(store_t *store, const struct run *run, double later_start)
{
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, NULL);
    for (unsigned i = 0; i < parts->len; i++)
        if (!is_of_later(parts->pdata[i], run->start, later_start))
            return true;
    return false;
}

static bool is_same_run(store_t *store, const struct run *run, const struct verdict *said)
{
    const double *was = run->verdict->values, *is = said->values;
    if (fabs(was[VERDICT_START] - is[VERDICT_START]) < ROUNDING_SECONDS)
        return true;
    /* Slurm moves the start of a job whose nodes had to boot first. */
    return strcmp(said->manager, "slurm") == 0 && !known(was[VERDICT_END]) &&
           is[VERDICT_START] > was[VERDICT_START] &&
           (run->seen ? !was_seen_before(store, run, is[VERDICT_START])
                      : is[VERDICT_START] < was[VERDICT_ASKED] + SKEW_SECONDS);
}

/* bjobs and squeue show only a job's last run, so an earlier one may never get its end. Until the
 * later one was heard of, it seemed to go on, and took that one's parts. */
static void supersede(store_t *store, struct run *run, int64_t later, double later_start)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, nodes);
    bool changed = false;
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        if (!is_of_later(part, run->start, later_start))
            continue;
        sql_run(store->db, "UPDATE parts SET job = $1 WHERE node = $2 AND part_key = $3",
                sql_integer(later), sql_integer(g_array_index(nodes, int64_t, i)),
                sql_integer(part->key));
        changed = true;
    }
    struct verdict *verdict = run->verdict;
    if (!known(verdict->values[VERDICT_END])) {
        g_clear_pointer(&verdict->state, g_free);
        verdict->values[VERDICT_ASKED] = fmin(verdict->values[VERDICT_ASKED], later_start);
        save_verdict(store, run->id, verdict);
        changed = true;
    }
    if (changed)
        jobs_settle(store, run->id);
}

/* Sites do name a cluster in two ways, and a job must not count twice for that. */
static bool same_place(store_t *store, const struct run *run, const struct verdict *verdict)
{
    if (same_cluster(run, verdict->is.cluster))
        return true;
    g_autoptr(GPtrArray) hosts = verdict->hosts ? hosts_expand(verdict->hosts) : NULL;
    return hosts && hosts->len &&
           sql_number(store->db, "SELECT count(*) FROM job_nodes WHERE name = $1 AND job = $2",
                      sql_text(hosts->pdata[0]), sql_integer(run->id)) > 0;
}

static bool says_the_same(store_t *store, const struct verdict *a, const struct verdict *b)
{
    g_autoptr(GString) first = g_string_new(NULL);
    wire_encode(first, &verdict_layout, a);
    store_encode(store, &verdict_layout, b);
    return g_string_equal(first, store->scratch);
}

bool runs_store_verdict(store_t *store, struct verdict *verdict)
{
    double start = verdict->values[VERDICT_START];
    double end = known_or(verdict->values[VERDICT_END], INFINITY);
    if (!verdict->is.id || !verdict->manager || !(start > 0) ||
        start > store->now + BETWEEN_STEPS_SECONDS)
        return false;
    if (known(end))
        verdict->values[VERDICT_ASKED] = UNKNOWN;
    sql_lock(store->db, JOBS_LOCK);
    g_autoptr(GArray) runs = runs_of(store, verdict->manager, verdict->is.id);
    struct run *chosen = NULL, *nearest = NULL, *before = NULL;
    double nearest_gap = SKEW_SECONDS;
    bool merged = false, seen = false;
    RUNS_FOREACH (runs, run) {
        if (!same_place(store, run, verdict))
            continue;
        double middle = (run->start + run->end) / 2, gap = fmax(run->start - end, start - run->end);
        if (run->verdict ? is_same_run(store, run, verdict)
                         : middle >= start && middle <= end + ROUNDING_SECONDS) {
            merged |= chosen != NULL;
            seen |= run->seen;
            chosen = merge(store, chosen, run);
        } else if (!run->verdict && gap < nearest_gap &&
                   (gap < 0 || !restarts_differ(run->restarts, verdict->is.restarts))) {
            nearest_gap = gap;
            nearest = run;
        } else if (run->verdict && run->start < start && (!before || run->start > before->start)) {
            before = run;
        }
    }
    bool is_new = !chosen || !chosen->verdict;
    if (nearest && !seen)
        chosen = merge(store, chosen, nearest);
    else if (!merged && chosen && chosen->verdict && says_the_same(store, chosen->verdict, verdict))
        return false;
    int64_t job = chosen ? chosen->id : add_run(store, runs, verdict->manager, &verdict->is, start);
    save_verdict(store, job, verdict);
    if (before && is_new)
        supersede(store, before, job, start);
    jobs_settle(store, job);
    return true;
}

void runs_store_own(store_t *store, const struct part *part, const struct verdict *verdict)
{
    sql_lock(store->db, JOBS_LOCK);
    g_autoptr(GArray) runs = runs_of(store, part->manager, part->is.id);
    if (runs->len)
        return;
    int64_t job = add_run(store, runs, part->manager, &part->is, part->start);
    struct verdict with_host = *verdict;
    with_host.hosts = part->node;
    save_part(store, 0, job, 0, part);
    save_verdict(store, job, &with_host);
    jobs_settle(store, job);
}
