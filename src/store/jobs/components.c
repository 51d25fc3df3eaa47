#include "store/jobs/components.h"

#include "util/number.h"

/* Components start together, but one can wait for its nodes to boot. */
#define APART_SECONDS 3600

void components_note(store_t *store, int64_t job, const struct job_identity *identity)
{
    if (!identity->het_job_id || !known(identity->het_job_offset))
        return;
    g_autofree char *name =
        g_strdup_printf("%s+%.0f", identity->het_job_id, identity->het_job_offset);
    sql_run(store->db,
            "INSERT INTO job_aliases (alias, job) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            sql_text(name), sql_integer(job));
}

GArray *components_of(store_t *store, const char *whole, const char *cluster, double start,
                      const struct scope *scope)
{
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* A comma follows a plus in ASCII, so the range matches the prefix "ID+". Of a requeued
     * component's runs, the nearest in time comes first. */
    g_autoptr(sql_rows) rows = sql_query(
        store->db,
        "SELECT id, job_aliases.alias, user_name, uid, account FROM job_aliases, jobs"
        " WHERE job_aliases.alias > $1 || '+' AND job_aliases.alias < $1 || ',' AND id = job"
        " AND cluster = $2 AND abs(start_time - $3) < $4"
        " ORDER BY length(job_aliases.alias), job_aliases.alias, abs(start_time - $3)",
        sql_text(whole), sql_text(cluster ?: ""), sql_real(start), sql_real(APART_SECONDS));
    while (sql_next(rows))
        if (scope_includes(scope, sql_get_text(rows, 2), sql_get_real(rows, 3),
                           sql_get_text(rows, 4)) &&
            g_hash_table_add(taken, g_strdup(sql_get_text(rows, 1))))
            g_array_append_vals(jobs, &(int64_t){ sql_get_integer(rows, 0) }, 1);
    return jobs;
}
