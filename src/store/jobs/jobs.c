#include "store/jobs/jobs.h"

#include <string.h>

#include "format/wire/layouts.h"
#include "scheduler/hosts.h"
#include "store/jobs/sessions.h"
#include "store/series/outline_queue.h"
#include "store/usage/curves.h"
#include "store/usage/days.h"
#include "store/usage/gpu_models.h"
#include "store/usage/sums.h"
#include "util/foreach.h"
#include "util/number.h"

/* Recomputing a large run whenever one node reports would take time quadratic in its nodes. */
#define SMALL_RUN_USAGES "8"
#define REFRESH_SECONDS 2
#define REFRESH_AT_ONCE 100
/* An entry that says that a job is running is believed for this long after it was last repeated. */
#define ACCOUNTING_ENTRY_SECONDS 3600
/* For ranking waste, an idle GPU counts as much as this many idle CPUs. */
#define CPUS_PER_GPU 16

struct accounting_entry *jobs_decode_accounting_entry(store_t *store, struct sql_value bytes)
{
    if (bytes.type == SQL_NULL)
        return NULL;
    g_autoptr(accounting_entry_t) entry = accounting_entry_new();
    return store_decode(store, bytes, &accounting_entry_layout, entry) ? g_steal_pointer(&entry)
                                                                       : NULL;
}

struct accounting_entry *jobs_load_accounting_entry(store_t *store, int64_t job)
{
    g_autoptr(sql_rows) rows =
        sql_query(store->db, "SELECT verdict FROM jobs WHERE id = $1", sql_integer(job));
    return sql_next(rows) ? jobs_decode_accounting_entry(store, sql_get_bytes(rows, 0)) : NULL;
}

void jobs_save_accounting_entry(store_t *store, int64_t job, const struct accounting_entry *entry)
{
    struct sql_value bytes = store_encode(store, &accounting_entry_layout, entry);
    sql_run(store->db, "UPDATE jobs SET verdict = $2 WHERE id = $1", sql_integer(job), bytes);
}

GPtrArray *jobs_load_usages(store_t *store, int64_t job, GArray *node_ids)
{
    GPtrArray *usages = job_usages_new();
    g_autoptr(GArray) sessions = sessions_load(store, job);
    struct session first = { 0 };
    ELEMENTS_FOREACH (struct session, session, sessions) {
        if (first.usage && session_continues(session, &first)) {
            job_usage_join(first.usage, session->usage, ACROSS_RESTARTS);
            continue;
        }
        first = *session;
        g_ptr_array_add(usages, g_steal_pointer(&session->usage));
        if (node_ids)
            g_array_append_val(node_ids, session->node);
    }
    return usages;
}

struct row {
    struct record *record; /* NULL if the run has no job usage and no accounting entry */
    struct charge charge;
    char *gpu_type; /* as the scheduler names it */
    char *alias;    /* as the row has it */
    unsigned nodes_named;
    bool steps_only;
};

static void row_clear(struct row *row)
{
    record_free(row->record);
    charge_clear(&row->charge);
    g_free(row->gpu_type);
    g_free(row->alias);
}

static void complete_accounting_entry(store_t *store, struct accounting_entry *entry,
                                      GPtrArray *usages)
{
    double patience = fmax(ACCOUNTING_ENTRY_SECONDS, 3 * store->options->hub.ask_every);
    if (store->now - entry->values[ENTRY_ASKED] > patience)
        g_clear_pointer(&entry->state, g_free);
    /* A self-reported run does not make its machine one of the cluster's nodes. */
    struct job_usage *own = usages->len == 1 ? usages->pdata[0] : NULL;
    if (own && !own->node)
        own->node = g_strdup(entry->hosts);
    else if (entry->hosts)
        entry->host_names = hosts_expand(entry->hosts);
}

static bool load_row(store_t *store, int64_t job, struct row *row, bool with_charge)
{
    *row = (struct row){ .steps_only = true };
    charge_init(&row->charge);
    g_autoptr(sql_rows) rows = sql_query(
        store->db, "SELECT run, nodes_named, verdict, charge, alias FROM jobs WHERE id = $1",
        sql_integer(job));
    if (!sql_next(rows))
        return false;
    row->nodes_named = sql_get_integer(rows, 1);
    row->alias = g_strdup(sql_get_text(rows, 4));
    if (with_charge)
        store_decode(store, sql_get_bytes(rows, 3), &charge_layout, &row->charge);
    g_autoptr(accounting_entry_t) entry =
        jobs_decode_accounting_entry(store, sql_get_bytes(rows, 2));
    g_autoptr(GPtrArray) usages = jobs_load_usages(store, job, NULL);
    if (!entry && !usages->len)
        return true;
    if (entry)
        complete_accounting_entry(store, entry, usages);
    POINTERS_FOREACH (struct job_usage, usage, usages)
        row->steps_only &= (usage->flags & JOB_USAGE_STEPS_ONLY) != 0;
    row->record = record_build(usages, entry);
    row->gpu_type = entry ? g_steal_pointer(&entry->gpu_model) : NULL;
    row->record->run = sql_get_integer(rows, 0);
    return true;
}

struct record *jobs_load(store_t *store, int64_t job)
{
    __attribute__((cleanup(row_clear))) struct row row;
    load_row(store, job, &row, false);
    return g_steal_pointer(&row.record);
}

double jobs_count(store_t *store, const char *state)
{
    g_autofree char *name = g_strconcat("jobs ", state, NULL);
    return known_or(store_get_number(store, name), 0);
}

static void recount(store_t *store, const char *from, const char *to)
{
    const char *states[] = { from, to };
    for (int i = 0; i < 2 && g_strcmp0(from, to) != 0; i++) {
        g_autofree char *name = g_strconcat("jobs ", states[i], NULL);
        if (states[i])
            sql_run(store->db,
                    "INSERT INTO meta AS m (name, number) VALUES ($1, $2)"
                    " ON CONFLICT (name) DO UPDATE SET number = m.number + $2",
                    sql_text(name), sql_real(i ? 1 : -1));
    }
}

void jobs_remove(store_t *store, int64_t job)
{
    g_auto(charge_t) charge;
    charge_init(&charge);
    sql_rows *rows =
        sql_query(store->db, "SELECT charge FROM jobs WHERE id = $1", sql_integer(job));
    if (sql_next(rows))
        store_decode(store, sql_get_bytes(rows, 0), &charge_layout, &charge);
    sql_finish(rows);
    sums_rebook(store, &charge, NULL);
    recount(store, charge.state, NULL);
    outline_queue_forget(store, job);
    sql_run(store->db, "DELETE FROM jobs WHERE id = $1", sql_integer(job));
}

static double rank_of(double cpus, double gpus)
{
    return known_or(cpus, 0) + CPUS_PER_GPU * known_or(gpus, 0);
}

static void save_row(store_t *store, int64_t job, const struct row *row,
                     const struct charge *charge)
{
    const struct record *record = row->record;
    const struct job_identity *identity = &record->identity;
    const double *values = record->values;
    double waste = rank_of(values[RECORD_CPU_WASTE], values[RECORD_GPU_WASTE]);
    double idle = rank_of(values[RECORD_CPUS_IDLE_NOW], values[RECORD_GPUS_IDLE_NOW]);
    struct sql_value bytes = store_encode(store, &charge_layout, charge);
    sql_run(
        store->db,
        "UPDATE jobs SET cluster = $2, settled = $3, start_time = $4, end_time = $5, state = $6,"
        " array_id = $7, array_index = $8, user_name = $9, account = $10, queue = $11,"
        " title = $12, restarts = $13, steps_only = $14, nodes_seen = $15, nodes_named = $16,"
        " waste = $17, energy = $18, charge = $19, idle = $20, alias = $21, uid = $22"
        " WHERE id = $1",
        sql_integer(job), sql_text(identity->cluster ?: ""),
        sql_real(record_is_running(record) ? store->now : UNKNOWN), sql_real(charge->start),
        sql_real(charge->end), sql_text(record->state), sql_text(identity->array_id),
        sql_real(identity->array_index), sql_text(identity->user), sql_text(identity->account),
        sql_text(identity->queue), sql_text(identity->name), sql_real(identity->restarts),
        sql_integer(row->steps_only && record->nodes->len), sql_integer(record->nodes->len),
        sql_integer(record->node_names->len), sql_real(waste),
        sql_real(known_or(values[RECORD_ENERGY], 0)), bytes, sql_real(idle),
        sql_text(identity->alias), sql_real(identity->uid));
    for (unsigned i = 0; record->node_names->len != row->nodes_named && i < record->node_names->len;
         i++)
        sql_run(store->db,
                "INSERT INTO job_nodes (name, job) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                sql_text(record->node_names->pdata[i]), sql_integer(job));
    if (identity->alias && g_strcmp0(identity->alias, row->alias) != 0)
        sql_run(store->db,
                "INSERT INTO job_aliases (alias, job) VALUES ($1, $2) ON CONFLICT DO NOTHING",
                sql_text(identity->alias), sql_integer(job));
    /* The longest run's length bounds searches by period. Doubling it makes updates rare. */
    sql_run(store->db, "UPDATE meta SET number = 2 * $1 WHERE name = 'longest' AND number < $1",
            sql_real(charge->end - charge->start));
}

static void mark_midnights(store_t *store, int64_t job, struct charge *charge)
{
    if (!charge->sampled || !days_differ(store, charge->start, charge->end))
        return;
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(double));
    double day = day_after(store, day_of(store, charge->start));
    while (day > charge->start && day < charge->end && times->len < CHARGE_MARK_LIMIT) {
        g_array_append_val(times, day);
        day = day_after(store, day);
    }
    curves_mark(store, job, charge, (const double *)times->data, times->len);
}

static bool has_new_model(const struct charge *charge, const struct charge *old)
{
    return charge->lines->len != old->lines->len ||
           (old->lines->len &&
            strcmp(labels_of_line(charge, 0).gpu_model, labels_of_line(old, 0).gpu_model) != 0);
}

void jobs_recompute(store_t *store, int64_t job)
{
    __attribute__((cleanup(row_clear))) struct row row;
    if (!load_row(store, job, &row, true))
        return;
    if (!row.record) {
        jobs_remove(store, job);
        return;
    }
    g_auto(charge_t) charge;
    charge_of_record(&charge, row.record);
    mark_midnights(store, job, &charge);
    sums_rebook(store, &row.charge, &charge);
    if (row.record->gpu_model && (charge.booked || has_new_model(&charge, &row.charge)))
        gpu_models_note(store, row.record, row.gpu_type);
    recount(store, row.charge.state, charge.state);
    save_row(store, job, &row, &charge);
    outline_queue_note(store, (struct outlined_run){ job, row.record->nodes->len, charge.start,
                                                     charge.end, record_is_running(row.record) });
}

void jobs_note_usage(store_t *store, int64_t job, const struct job_usage *usage)
{
    if (!known(sql_number(store->db,
                          "SELECT node FROM parts WHERE job = $1 LIMIT 1 OFFSET " SMALL_RUN_USAGES,
                          sql_integer(job)))) {
        jobs_recompute(store, job);
        return;
    }
    sql_run(store->db,
            "UPDATE jobs SET settled = 0,"
            " end_time = CASE WHEN end_time < $2 AND verdict IS NULL THEN $2 ELSE end_time END"
            " WHERE id = $1",
            sql_integer(job), sql_real(usage->end));
}

void jobs_recompute_due(store_t *store)
{
    g_autoptr(GArray) due = sql_integers(
        sql_query(store->db,
                  "SELECT id FROM jobs WHERE settled IS NOT NULL AND settled < $1"
                  " ORDER BY settled LIMIT $2",
                  sql_real(store->now - REFRESH_SECONDS), sql_integer(REFRESH_AT_ONCE)));
    if (due->len)
        sql_lock(store->db, JOBS_LOCK);
    for (unsigned i = 0; i < due->len; i++)
        jobs_recompute(store, g_array_index(due, int64_t, i));
}
