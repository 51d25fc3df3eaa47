#include "store/jobs/run_list.h"

#include <string.h>

#include "store/accounting/open_runs.h"
#include "store/jobs/components.h"
#include "store/jobs/jobs.h"
#include "store/jobs/reruns.h"
#include "store/jobs/wide.h"
#include "util/foreach.h"
#include "util/number.h"

#define MANY_RUNS 16

static void run_clear(void *data)
{
    struct run *run = data;
    g_free(run->cluster);
    accounting_entry_free(run->entry);
}

#define SELECT_RUNS                                                                                \
    "SELECT id, cluster, run, start_time, end_time, restarts, state, steps_only, nodes_seen,"      \
    " verdict, recurs FROM jobs "

static int by_row(const void *a, const void *b)
{
    return compare_numbers(((const struct run *)a)->id, ((const struct run *)b)->id);
}

static GArray *runs_new(void)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct run));
    g_array_set_clear_func(runs, run_clear);
    return runs;
}

/* Adds to the runs, and returns them. */
static GArray *read_runs(store_t *store, GArray *runs, sql_rows *query, bool until_recurring)
{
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
                           sql_get_integer(rows, 10),
                           sql_get_integer(rows, 8),
                           jobs_decode_accounting_entry(store, sql_get_bytes(rows, 9)) };
        g_array_append_val(runs, run);
        if (run.recurs && until_recurring)
            break;
    }
    g_array_sort(runs, by_row);
    return runs;
}

/* Up to MANY_RUNS of them, or just one if they are indexed. */
static GArray *some_runs(store_t *store, const char *scheduler, const char *id)
{
    return read_runs(store, runs_new(),
                     sql_query(store->db,
                               SELECT_RUNS
                               "WHERE job_id = $1 AND manager = $2 LIMIT " G_STRINGIFY(MANY_RUNS),
                               sql_text(id), sql_text(scheduler)),
                     true);
}

bool runs_recur(const GArray *runs)
{
    return runs->len && g_array_index(runs, struct run, 0).recurs;
}

GArray *runs_near(store_t *store, const char *scheduler, const struct job_identity *identity,
                  double start, double end, int64_t also)
{
    g_autoptr(GArray) some = some_runs(store, scheduler, identity->id);
    if (!runs_recur(some) && some->len < MANY_RUNS)
        return g_steal_pointer(&some);
    if (!runs_recur(some))
        reruns_begin(store, scheduler, identity->id);
    g_autoptr(GArray) jobs = reruns_near(store, scheduler, identity, start, end, also);
    g_autoptr(GArray) near = runs_new();
    /* For a join, PostgreSQL would keep the plan that it chose while the table was small. */
    ELEMENTS_FOREACH (const int64_t, job, jobs)
        read_runs(store, near, sql_query(store->db, SELECT_RUNS "WHERE id = $1", sql_integer(*job)),
                  false);
    /* With no run at all, the caller could not tell that the id has many. */
    return near->len ? g_steal_pointer(&near) : some_runs(store, scheduler, identity->id);
}

GArray *runs_for_usage(store_t *store, int64_t node, const struct job_usage *usage, int64_t former)
{
    struct sql_value id = sql_text(usage->identity.id);
    if (strcmp(usage->scheduler, "cgroup") != 0)
        return runs_near(store, usage->scheduler, &usage->identity, usage->start, usage->end,
                         former);
    g_autoptr(GArray) some = some_runs(store, usage->scheduler, usage->identity.id);
    if (some->len < MANY_RUNS)
        return g_steal_pointer(&some);
    double newest = sql_number(store->db,
                               "SELECT id FROM jobs WHERE job_id = $1 AND manager = 'cgroup'"
                               " AND ($2 = '' OR cluster IN ('', $2)) ORDER BY id DESC LIMIT 1",
                               id, sql_text(usage->identity.cluster ?: ""));
    /* The || keeps the query planner from using the index on job_id. */
    return read_runs(store, runs_new(),
                     sql_query(store->db,
                               SELECT_RUNS
                               "WHERE id IN (SELECT job FROM parts WHERE node = $2 UNION SELECT $3)"
                               " AND job_id || '' = $1 AND manager = 'cgroup'",
                               id, sql_integer(node), sql_integer((int64_t)known_or(newest, 0))),
                     false);
}

bool run_is_in_cluster(const struct run *run, const char *cluster)
{
    return !cluster || !*run->cluster || strcmp(run->cluster, cluster) == 0;
}

bool restarts_differ(double a, double b)
{
    return known(a) && known(b) && a != b;
}

int64_t run_add(store_t *store, const GArray *runs, const char *scheduler,
                const struct job_identity *identity, double start)
{
    unsigned number = 0;
    ELEMENTS_FOREACH (struct run, run, runs)
        if (run_is_in_cluster(run, identity->cluster))
            number = MAX(number, run->number);
    return sql_insert(
        store->db,
        "INSERT INTO jobs (cluster, manager, job_id, run, start_time, end_time, state, recurs)"
        " VALUES ($1, $2, $3, $4, $5, $5, '" STATE_ENDED "', $6)",
        sql_text(identity->cluster ?: ""), sql_text(scheduler), sql_text(identity->id),
        sql_integer(number + 1), sql_real(start), sql_integer(runs_recur(runs)));
}

struct numbered {
    int64_t job;
    unsigned number;
    bool summed_up; /* a summary has its number */
};

/* The runs whose numbers are out of order. A run with no cluster counts in every cluster. */
static GArray *misnumbered(store_t *store, const char *scheduler, const char *id)
{
    GArray *wrong = g_array_new(FALSE, FALSE, sizeof(struct numbered));
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(sql_rows) rows =
        sql_query(store->db,
                  "SELECT id, cluster, run, array_id, nodes_seen FROM jobs"
                  " WHERE job_id = $1 AND manager = $2 ORDER BY start_time + 0, id",
                  sql_text(id), sql_text(scheduler));
    for (unsigned all = 1; sql_next(rows); all++) {
        const char *cluster = sql_get_text(rows, 1);
        unsigned own = GPOINTER_TO_UINT(g_hash_table_lookup(counts, cluster)) + 1;
        g_hash_table_insert(counts, g_strdup(cluster), GUINT_TO_POINTER(own));
        struct numbered run = { sql_get_integer(rows, 0),
                                *cluster ? own + GPOINTER_TO_UINT(g_hash_table_lookup(counts, ""))
                                         : all,
                                sql_get_text(rows, 3) || sql_get_integer(rows, 4) > WIDE_NODES };
        if (run.number != sql_get_integer(rows, 2))
            g_array_append_val(wrong, run);
    }
    return wrong;
}

void runs_renumber(store_t *store, const char *scheduler, const char *id)
{
    g_autoptr(GArray) wrong = misnumbered(store, scheduler, id);
    ELEMENTS_FOREACH (const struct numbered, run, wrong) {
        struct sql_value job = sql_integer(run->job), number = sql_integer(run->number);
        sql_run(store->db, "UPDATE jobs SET run = $2 WHERE id = $1", job, number);
        sql_run(store->db, "UPDATE reruns SET number = $2 WHERE job = $1", job, number);
        if (run->summed_up)
            jobs_recompute(store, run->job);
    }
}

void run_save_accounting_entry(store_t *store, int64_t job, const struct accounting_entry *entry)
{
    jobs_save_accounting_entry(store, job, entry);
    open_runs_note_accounting_entry(store, job, entry);
    components_note(store, job, &entry->identity);
}

struct run *run_merge(store_t *store, struct run *earlier, struct run *later)
{
    if (!earlier)
        return later;
    if (earlier->entry && later->entry)
        return earlier;
    if (later->entry) {
        earlier->entry = g_steal_pointer(&later->entry);
        run_save_accounting_entry(store, earlier->id, earlier->entry);
    }
    sql_run(store->db, "UPDATE parts SET job = $1 WHERE job = $2", sql_integer(earlier->id),
            sql_integer(later->id));
    jobs_remove(store, later->id);
    return earlier;
}

bool job_usage_is_of_later(const struct job_usage *usage, double earlier_start, double later_start)
{
    return usage->start > fmax((earlier_start + later_start) / 2, later_start - NEAR_SECONDS);
}
