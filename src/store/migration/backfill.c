#include "store/migration/backfill.h"

#include <string.h>

#include "format/wire/layouts.h"
#include "model/gpu_model.h"
#include "store/jobs/index.h"
#include "store/jobs/jobs.h"
#include "store/jobs/run_list.h"
#include "store/jobs/sessions.h"
#include "store/migration/old_curves.h"
#include "store/migration/old_sums.h"
#include "store/usage/days.h"
#include "store/usage/sums.h"
#include "util/clock.h"
#include "util/foreach.h"
#include "util/log.h"

/* Rows of meta, each with the highest id that is still to do. The ids count down, so that recent
 * jobs are corrected first. */
#define JOBS_LEFT JOBS_TO_BACKFILL
#define JOB_USAGES_LEFT "parts to backfill"
#define PAGE_ROWS "200"

/* The fraction of a card that version 1 assumed for a GPU of this type. */
static double old_fraction(const char *type)
{
    g_autofree char *name = g_ascii_strdown(type, -1);
    g_autoptr(GRegex) regex = g_regex_new("(?:([1-7])c\\.)?([1-7])g\\.([0-9]+)gb", 0, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    if (!g_regex_match(regex, name, 0, &found))
        return 1;
    g_auto(GStrv) groups = g_match_info_fetch_all(found);
    double slices = parse_count(groups[2]), each = parse_count(groups[3]) / slices;
    bool of_four = slices <= 4 && (each == 6 || strstr(name, "a30") || strstr(name, "6000") ||
                                   (slices > 1 && each == 24));
    return fmin(parse_count(groups[1]), slices) / (of_four ? 4 : 7);
}

static void backfill_slices(store_t *store, int64_t job, struct accounting_entry *entry)
{
    double *values = entry->values, fraction = gpu_type_fraction(entry->gpu_model);
    /* An entry with a count of devices was stored after the upgrade, and is right already. */
    if (fraction == 1 || known(values[ENTRY_GPU_DEVICES]) || !(values[ENTRY_GPUS] > 0))
        return;
    double devices = values[ENTRY_GPUS] / old_fraction(entry->gpu_model);
    values[ENTRY_GPUS] = devices * fraction;
    if (fabs(devices - round(devices)) < 1e-6)
        values[ENTRY_GPU_DEVICES] = round(devices);
    run_save_accounting_entry(store, job, entry);
}

/* Old agents did not say whether the scheduler had confirmed a job's GPUs. Trust the fractions of
 * Slurm's MIG slices and of GPUs that LSF jobs shared, but not those that a job's variables could
 * have set. */
static bool was_billed_rightly(const struct job_usage *usage)
{
    bool in_parts = false, slurm = g_strcmp0(usage->scheduler, "slurm") == 0;
    ITEMS_FOREACH (gpu, &usage->gpus) {
        if (gpu->held == HELD_NO || !(job_usage_gpu_cards(gpu) < 1))
            continue;
        if (slurm ? gpu->kind != GPU_KIND_MIG : gpu->values[JOB_GPU_FRACTION] < 1)
            return false;
        in_parts = true;
    }
    return in_parts;
}

static void confirm_gpus(store_t *store, int64_t job)
{
    g_autoptr(GArray) sessions = sessions_load(store, job);
    bool any = false;
    ELEMENTS_FOREACH (struct session, session, sessions)
        any |= was_billed_rightly(session->usage);
    for (unsigned i = 0; any && i < sessions->len; i++) {
        struct session *session = &g_array_index(sessions, struct session, i);
        struct job_usage *usage = session->usage;
        /* Newer agents set parent, and report for themselves what was confirmed. */
        if (usage->parent || !(usage->flags & JOB_USAGE_CLOSED))
            continue;
        usage->values[JOB_USAGE_GPUS_CONFIRMED] = 1;
        sql_run(store->db, "UPDATE parts SET data = $2 WHERE id = $1", sql_integer(session->row),
                store_encode(store, &job_usage_layout, usage));
    }
}

static void backfill_job(store_t *store, int64_t job, GHashTable *changed G_GNUC_UNUSED)
{
    g_autoptr(accounting_entry_t) entry = jobs_load_accounting_entry(store, job);
    if (entry)
        backfill_slices(store, job, entry);
    if (!entry || entry->values[ENTRY_GPUS] > 0)
        confirm_gpus(store, job);
    jobs_recompute(store, job);
}

static void backfill_usage(store_t *store, int64_t row, GHashTable *changed)
{
    sql_rows *rows = sql_query(store->db,
                               "SELECT job, node, data, start_time, end_time FROM parts, jobs"
                               " WHERE parts.id = $1 AND jobs.id = job",
                               sql_integer(row));
    bool due = sql_next(rows) && days_differ(store, sql_get_real(rows, 3), sql_get_real(rows, 4));
    int64_t job = due ? sql_get_integer(rows, 0) : 0, node = due ? sql_get_integer(rows, 1) : 0;
    g_autoptr(job_usage_t) usage =
        node ? session_decode(store, node, sql_get_bytes(rows, 2)) : NULL;
    sql_finish(rows);
    if (usage && old_curves_rebuild(store, node, usage))
        g_hash_table_add(changed, g_memdup(&job, sizeof job));
}

static const struct pass {
    const char *left, *table, *next_page;
    /* Adds to changed the ids of the runs that the caller must recompute. */
    void (*backfill)(store_t *store, int64_t id, GHashTable *changed);
} passes[] = {
    { JOBS_LEFT, "jobs", "SELECT id FROM jobs WHERE id <= $1 ORDER BY id DESC LIMIT " PAGE_ROWS,
      backfill_job },
    { JOB_USAGES_LEFT, "parts",
      "SELECT id FROM parts WHERE id <= $1 ORDER BY id DESC LIMIT " PAGE_ROWS, backfill_usage },
};

/* A damaged row must not stop the rest. Rows are decoded before any write, so it is safe to go
 * on. */
static void pass_over_damage(store_t *store, const char *table, int64_t id)
{
    if (!store->db->error || !strstr(store->db->error->message, " is damaged"))
        return;
    sql_take_error(store->db, NULL);
    log_once("backfill damage",
             "row %.0f of table %s is damaged, and stays as it is; see \"jobgauge "
             "store check\"",
             (double)id, table);
    if (strcmp(table, "jobs") == 0)
        index_note_damaged(store, id);
}

static void do_page(store_t *store, const struct pass *pass, double left, double deadline)
{
    g_autoptr(GArray) ids =
        sql_integers(sql_query(store->db, pass->next_page, sql_integer((int64_t)left)));
    g_autoptr(GHashTable) changed =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    for (unsigned i = 0; i < ids->len && (i == 0 || clock_steady() < deadline); i++) {
        int64_t id = g_array_index(ids, int64_t, i);
        pass->backfill(store, id, changed);
        pass_over_damage(store, pass->table, id);
        left = (double)id - 1;
    }
    g_autoptr(GList) jobs = g_hash_table_get_keys(changed);
    for (const GList *job = jobs; job; job = job->next) {
        jobs_recompute(store, *(int64_t *)job->data);
        pass_over_damage(store, "jobs", *(int64_t *)job->data);
    }
    if (ids->len)
        store_set_number(store, pass->left, left);
    else
        sql_run(store->db, "DELETE FROM meta WHERE name = $1", sql_text(pass->left));
}

bool backfill_is_due(store_t *store)
{
    return known(store_get_number(store, JOBS_LEFT)) ||
           known(store_get_number(store, JOB_USAGES_LEFT));
}

/* False if nothing was left. */
static bool take_step(store_t *store, double deadline)
{
    if (old_sums_take(store, sums_add, store))
        return true;
    for (const struct pass *pass = passes; pass < passes + G_N_ELEMENTS(passes); pass++) {
        double left = store_get_number(store, pass->left);
        if (known(left)) {
            do_page(store, pass, left, deadline);
            return true;
        }
    }
    return false;
}

void backfill_some(store_t *store, double seconds)
{
    sql_lock(store->db, JOBS_LOCK);
    double deadline = clock_steady() + seconds;
    while (take_step(store, deadline) && clock_steady() < deadline)
        continue;
}
