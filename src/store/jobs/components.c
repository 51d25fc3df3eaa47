#include "store/jobs/components.h"

#include "store/jobs/jobs.h"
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

static int by_offset(const void *a, const void *b)
{
    double one = (*(struct record *const *)a)->identity.het_job_offset;
    double other = (*(struct record *const *)b)->identity.het_job_offset;
    return compare_numbers(one, other);
}

GPtrArray *components_load(store_t *store, const struct record *record, const struct scope *scope)
{
    GPtrArray *components = g_ptr_array_new_with_free_func((GDestroyNotify)record_free);
    if (!record->identity.het_job_id)
        return components;
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    /* A comma follows a plus in ASCII, so the range matches the prefix "ID+". Of a requeued
     * component's runs, the nearest in time comes first. */
    g_autoptr(sql_rows) rows = sql_query(
        store->db,
        "SELECT id, job_aliases.alias, user_name, uid, account FROM job_aliases, jobs"
        " WHERE job_aliases.alias > $1 || '+' AND job_aliases.alias < $1 || ',' AND id = job"
        " AND cluster = $2 AND abs(start_time - $3) < $4 ORDER BY abs(start_time - $3)",
        sql_text(record->identity.het_job_id), sql_text(record->identity.cluster ?: ""),
        sql_real(record->values[RECORD_START]), sql_real(APART_SECONDS));
    while (sql_next(rows)) {
        if (!scope_includes(scope, sql_get_text(rows, 2), sql_get_real(rows, 3),
                            sql_get_text(rows, 4)) ||
            !g_hash_table_add(taken, g_strdup(sql_get_text(rows, 1))))
            continue;
        struct record *component = jobs_load(store, sql_get_integer(rows, 0));
        if (component)
            g_ptr_array_add(components, component);
    }
    g_ptr_array_sort(components, by_offset);
    return components;
}
