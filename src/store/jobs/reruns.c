#include "store/jobs/reruns.h"

#include <string.h>

#include "store/jobs/load.h"
#include "util/foreach.h"
#include "util/number.h"

/* Runs up to this long are found by a range of the index. Longer ones are few. */
#define SHORT_SECONDS 3600
/* No report is taken for a run that is further from it. */
#define MARGIN_SECONDS (SKEW_SECONDS + 1)
#define NO_END 1e18
/* How the names of the rows of meta begin that note an id, and the first text after those. */
#define UNORDERED "renumber "
#define PAST_UNORDERED "renumber!"
#define QUIET_SECONDS 1

void reruns_note(store_t *store, int64_t job, const struct record *record,
                 const struct accounting_entry *entry)
{
    const double *values = record->values;
    bool final = accounting_entry_is_final(entry), steps_only = record->nodes->len > 0;
    bool open = record_is_running(record) || (entry && !final && entry->state);
    double began = values[RECORD_START], reach = fmax(began, values[RECORD_END]);
    POINTERS_FOREACH (const struct job_usage, node, record->nodes) {
        began = fmin(began, node->start);
        reach = fmax(reach, node->end);
        open |= !(node->flags & JOB_USAGE_CLOSED);
        steps_only &= (node->flags & JOB_USAGE_STEPS_ONLY) != 0;
    }
    if (entry && !final)
        reach = fmax(reach, entry->values[ENTRY_ASKED]);
    if (steps_only && !final)
        reach += BETWEEN_STEPS_SECONDS;
    if (open)
        reach = NO_END;
    sql_run(store->db,
            "INSERT INTO reruns (job, of_id, of_manager, in_cluster, number, began, reach, lasting)"
            " SELECT id, job_id, manager, cluster, run, $2, $3, $4 FROM jobs WHERE id = $1"
            " ON CONFLICT (job) DO UPDATE SET in_cluster = excluded.in_cluster, began = $2,"
            " reach = $3, lasting = $4",
            sql_integer(job), sql_real(fmax(began, 0)),
            sql_real(CLAMP(known_or(reach, NO_END), 0, NO_END)),
            sql_integer(!(reach - began <= SHORT_SECONDS)));
}

void reruns_begin(store_t *store, const char *scheduler, const char *id)
{
    g_autoptr(GArray) jobs =
        sql_integers(sql_query(store->db, "SELECT id FROM jobs WHERE job_id = $1 AND manager = $2",
                               sql_text(id), sql_text(scheduler)));
    ELEMENTS_FOREACH (const int64_t, job, jobs) {
        sql_run(store->db, "UPDATE jobs SET recurs = 1 WHERE id = $1", sql_integer(*job));
        g_autoptr(record_t) record = jobs_load_if_sound(store, *job);
        g_autoptr(accounting_entry_t) entry =
            record ? jobs_load_accounting_entry(store, *job) : NULL;
        if (record)
            reruns_note(store, *job, record, entry);
    }
}

#define OF_ID "SELECT job FROM reruns WHERE of_id = $1 AND of_manager = $2"
#define BY_TIME OF_ID " AND began >= 0"
#define BY_NUMBER OF_ID " AND job > 0"

GArray *reruns_near(store_t *store, const char *scheduler, const struct job_identity *identity,
                    double start, double end, int64_t also)
{
    start -= MARGIN_SECONDS;
    end = known_or(end + MARGIN_SECONDS, NO_END);
    return sql_integers(sql_query(
        store->db,
        BY_TIME " AND lasting = 0 AND reach BETWEEN $3 AND $4 AND began <= $5"
                " UNION " BY_TIME " AND lasting = 1 AND reach >= $3 AND began <= $5"
                " UNION SELECT job FROM (" BY_NUMBER " AND ($6 = '' OR in_cluster IN ('', $6))"
                " ORDER BY number DESC LIMIT 1) AS highest"
                " UNION SELECT job FROM reruns WHERE job = $7 AND of_id = $1",
        sql_text(identity->id), sql_text(scheduler), sql_real(start), sql_real(end + SHORT_SECONDS),
        sql_real(end), sql_text(identity->cluster ?: ""), sql_integer(also)));
}

#define NOTE_UNORDERED(condition)                                                                  \
    "INSERT INTO meta (name, number, words)"                                                       \
    " SELECT '" UNORDERED "' || of_manager || ' ' || of_id, $2, of_manager FROM reruns AS own"     \
    " WHERE job = $1" condition " ON CONFLICT (name) DO UPDATE SET number = $2"

void reruns_check_number(store_t *store, int64_t job)
{
    sql_run(store->db,
            NOTE_UNORDERED(" AND EXISTS (SELECT 1 FROM reruns WHERE of_id = own.of_id"
                           " AND of_manager = own.of_manager AND job > 0"
                           " AND number BETWEEN own.number - 1 AND own.number + 1"
                           " AND (number - own.number) * (began - own.began) < 0)"),
            sql_integer(job), sql_real(store->now));
}

void reruns_remove(store_t *store, int64_t job)
{
    sql_run(store->db, NOTE_UNORDERED(""), sql_integer(job), sql_real(store->now));
    sql_run(store->db, "DELETE FROM reruns WHERE job = $1", sql_integer(job));
}

bool reruns_take_unordered(store_t *store, char **scheduler, char **id)
{
    sql_rows *rows = sql_query(store->db,
                               "SELECT name, words FROM meta WHERE name > '" UNORDERED "'"
                               " AND name < '" PAST_UNORDERED "' AND abs(number - $1) > $2 LIMIT 1",
                               sql_real(store->now), sql_real(QUIET_SECONDS));
    g_autofree char *name = sql_next(rows) ? g_strdup(sql_get_text(rows, 0)) : NULL;
    *scheduler = name ? g_strdup(sql_get_text(rows, 1)) : NULL;
    sql_finish(rows);
    if (!name)
        return false;
    *id = g_strdup(name + strlen(UNORDERED) + strlen(*scheduler) + 1);
    sql_lock(store->db, JOBS_LOCK);
    sql_run(store->db, "DELETE FROM meta WHERE name = $1", sql_text(name));
    return true;
}
