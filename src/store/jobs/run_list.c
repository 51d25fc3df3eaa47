#include "store/jobs/run_list.h"

#include <string.h>

#include "store/accounting/open_runs.h"
#include "store/jobs/components.h"
#include "store/jobs/jobs.h"
#include "util/foreach.h"
#include "util/number.h"

#define MANY_RUNS "16"

static void run_clear(void *data)
{
    struct run *run = data;
    g_free(run->cluster);
    accounting_entry_free(run->entry);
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
                           jobs_decode_accounting_entry(store, sql_get_bytes(rows, 9)) };
        g_array_append_val(runs, run);
    }
    return runs;
}

GArray *runs_of(store_t *store, const char *scheduler, const char *id)
{
    return read_runs(store, sql_query(store->db,
                                      SELECT_RUNS "WHERE job_id = $1 AND manager = $2 ORDER BY id",
                                      sql_text(id), sql_text(scheduler)));
}

GArray *runs_for_usage(store_t *store, int64_t node, const struct job_usage *usage)
{
    struct sql_value id = sql_text(usage->identity.id);
    if (strcmp(usage->scheduler, "cgroup") != 0 ||
        !known(sql_number(store->db,
                          "SELECT id FROM jobs WHERE job_id = $1 LIMIT 1 OFFSET " MANY_RUNS, id)))
        return runs_of(store, usage->scheduler, usage->identity.id);
    double newest = sql_number(store->db,
                               "SELECT id FROM jobs WHERE job_id = $1 AND manager = 'cgroup'"
                               " AND ($2 = '' OR cluster IN ('', $2)) ORDER BY id DESC LIMIT 1",
                               id, sql_text(usage->identity.cluster ?: ""));
    /* The || keeps the query planner from using the index on job_id. */
    return read_runs(store,
                     sql_query(store->db,
                               SELECT_RUNS
                               "WHERE id IN (SELECT job FROM parts WHERE node = $2 UNION SELECT $3)"
                               " AND job_id || '' = $1 AND manager = 'cgroup' ORDER BY id",
                               id, sql_integer(node), sql_integer((int64_t)known_or(newest, 0))));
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
        "INSERT INTO jobs (cluster, manager, job_id, run, start_time, end_time, state)"
        " VALUES ($1, $2, $3, $4, $5, $5, '" STATE_ENDED "')",
        sql_text(identity->cluster ?: ""), sql_text(scheduler), sql_text(identity->id),
        sql_integer(number + 1), sql_real(start));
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
