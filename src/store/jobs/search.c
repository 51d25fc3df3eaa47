#include "store/jobs/search.h"

#include <string.h>

#include "scheduler/scheduler.h"
#include "store/jobs/array.h"
#include "store/jobs/jobs.h"
#include "util/number.h"

/* How far out of date the row of a running job can be. */
#define STALEST_SECONDS 86400

const char *const job_order_names[ORDER_COUNT + 1] = { "start", "waste", "idle", "wall", "energy" };
static const char *const order_columns[ORDER_COUNT] = { "start_time", "waste", "idle",
                                                        "end_time - start_time", "energy" };

double search_earliest_start(store_t *store, double time)
{
    return time - store_get_number(store, "longest") - STALEST_SECONDS;
}

static void add_states(sql_draft *draft, char **states)
{
    if (!states || !*states)
        return;
    /* Running jobs are few, and have an index of their own. */
    if (!states[1] && strcmp(*states, STATE_RUNNING) == 0)
        g_string_append(draft->text, " AND id IN (SELECT id FROM jobs WHERE settled IS NOT NULL)");
    for (char **state = states; *state; state++)
        sql_draft_add(draft, state == states ? " AND state IN (?" : ", ?", sql_text(*state));
    g_string_append_c(draft->text, ')');
}

static void add_filter(store_t *store, sql_draft *draft, const struct job_filter *filter)
{
    scope_restrict(filter->scope, draft);
    sql_draft_add_if(draft, " AND cluster = ?", sql_text(filter->cluster));
    sql_draft_add_if(draft, " AND manager = ?", sql_text(filter->scheduler));
    sql_draft_add_if(draft, " AND user_name = ?", sql_text(filter->user));
    sql_draft_add_if(draft, " AND account = ?", sql_text(filter->account));
    sql_draft_add_if(draft, " AND queue = ?", sql_text(filter->queue));
    sql_draft_add_if(draft, " AND array_id = ?", sql_text(filter->array));
    sql_draft_add_if(draft, " AND id IN (SELECT job FROM job_nodes WHERE name = ?)",
                     sql_text(filter->node));
    /* coalesce gives the search text the title's collation, so lower() treats both alike. */
    sql_draft_add_if(draft,
                     " AND (job_id = ? OR array_id = ? OR alias = ? OR user_name = ? OR account = ?"
                     " OR length(replace(lower(title), lower(coalesce(?, title)), ''))"
                     " < length(title))",
                     sql_text(filter->search));
    add_states(draft, filter->states);
    sql_draft_add_if(draft, " AND start_time < ?", sql_real(filter->until));
    if (!known(filter->since))
        return;
    sql_draft_add(draft, " AND start_time >= ?",
                  sql_real(search_earliest_start(store, filter->since)));
    sql_draft_add(draft, " AND (end_time > ? OR start_time >= ? OR state = '" STATE_RUNNING "')",
                  sql_real(filter->since));
}

/* Array ids are reused, so a filter by array means the latest array that passes the filter. */
static void leave_out_earlier_arrays(store_t *store, sql_draft *draft,
                                     const struct job_filter *filter)
{
    g_auto(sql_draft) newest = sql_draft_new("SELECT id FROM jobs WHERE TRUE");
    struct job_filter any_element = *filter;
    any_element.states = NULL;
    any_element.node = NULL;
    add_filter(store, &newest, &any_element);
    /* The + 0 keeps the query planner from scanning all jobs by start time. */
    g_string_append(newest.text, " ORDER BY start_time + 0 DESC LIMIT 1");
    double job = sql_first_real(sql_draft_query(store->db, &newest)), start;
    g_autoptr(record_t) element = known(job) ? jobs_load(store, (int64_t)job) : NULL;
    if (!element)
        return;
    g_array_unref(array_elements(store, element, filter->scope, &start));
    /* The record's strings are freed before the query runs, so it reads them from the row. */
    sql_draft_add(draft, " AND (start_time >= ?", sql_real(start));
    sql_draft_add(draft,
                  " OR (manager, cluster) <> (SELECT manager, cluster FROM jobs WHERE id = ?))",
                  sql_integer((int64_t)job));
}

GArray *search_jobs(store_t *store, const struct job_filter *filter, enum job_order order,
                    const struct job_place *after, unsigned limit)
{
    const char *column = order_columns[order];
    g_auto(sql_draft) draft = sql_draft_new("");
    g_string_printf(draft.text, "SELECT %s, id FROM jobs WHERE TRUE", column);
    add_filter(store, &draft, filter);
    if (filter->array)
        leave_out_earlier_arrays(store, &draft, filter);
    if (order == ORDER_IDLE)
        add_states(&draft, (char *[]){ STATE_RUNNING, NULL });
    if (after) {
        g_autofree char *below = g_strdup_printf(" AND %s <= ? AND (%s < ?", column, column);
        sql_draft_add(&draft, below, sql_real(after->value));
        sql_draft_add(&draft, " OR id < ?)", sql_integer(after->job));
    }
    g_string_append_printf(draft.text, " ORDER BY %s DESC, id DESC", column);
    sql_draft_add(&draft, " LIMIT ?", sql_integer(limit));

    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct job_place));
    g_autoptr(sql_rows) rows = sql_draft_query(store->db, &draft);
    while (sql_next(rows)) {
        struct job_place place = { sql_get_real(rows, 0), sql_get_integer(rows, 1) };
        g_array_append_val(places, place);
    }
    return places;
}

struct found {
    struct job_match match;
    double start;
};

struct lookup {
    store_t *store;
    const struct job_filter *filter;
    GHashTable *homes;
};

/* Looks through the rows that meet the condition, whose first parameter is the text. */
static struct found latest(const struct lookup *lookup, const char *condition, const char *text,
                           double index)
{
    g_auto(sql_draft) draft = sql_draft_new(
        "SELECT id, start_time, run, user_name, account, cluster, manager, uid FROM jobs WHERE ");
    sql_draft_add(&draft, condition, sql_text(text));
    sql_draft_add_if(&draft, " AND array_index = ?", sql_real(index));
    /* With the scope in the query, SQLite would go through all of the user's jobs. */
    const struct job_filter *filter = lookup->filter;
    struct job_filter unscoped = *filter;
    unscoped.scope = &(struct scope){ .all = true };
    add_filter(lookup->store, &draft, &unscoped);
    struct found found = { .start = -INFINITY };
    g_autoptr(sql_rows) rows = sql_draft_query(lookup->store->db, &draft);
    while (sql_next(rows)) {
        if (!scope_includes(filter->scope, sql_get_text(rows, 3), sql_get_real(rows, 7),
                            sql_get_text(rows, 4)))
            continue;
        found.match.runs++;
        if (lookup->homes)
            g_hash_table_add(lookup->homes,
                             g_strjoin("\n", sql_get_text(rows, 5), sql_get_text(rows, 6), NULL));
        if (sql_get_real(rows, 1) < found.start ||
            (known(filter->run) && sql_get_real(rows, 2) != filter->run))
            continue;
        found.match.job = sql_get_integer(rows, 0);
        found.start = sql_get_real(rows, 1);
    }
    return found;
}

/* A job whose id is the typed one with a ".server" that the user has left out. */
static struct found latest_on_any_server(const struct lookup *lookup, const char *id)
{
    struct found found = { 0 };
    for (const struct scheduler *const *one = schedulers; *one && !found.match.job; one++) {
        if (!(*one)->ids_end_in_server)
            continue;
        /* A slash follows a dot in ASCII, so this matches "ID.". */
        g_autofree char *condition = g_strdup_printf(
            "job_id > ? || '.' AND job_id < ? || '/' AND manager = '%s'", (*one)->name);
        found = latest(lookup, condition, id, UNKNOWN);
    }
    return found;
}

struct job_match search_id(store_t *store, const char *id, const struct job_filter *filter,
                           GHashTable *homes)
{
    const struct lookup lookup = { store, filter, homes };
    g_auto(id_meanings_t) means = schedulers_parse_id(id);
    struct found own = latest(&lookup, "job_id = ?", id, UNKNOWN);
    struct found array = latest(&lookup, "array_id = ?", means.whole_array ?: id, UNKNOWN);
    /* One element's own id can be the same as the array's. */
    if (array.match.job && array.start >= own.start && !(own.match.job && known(filter->run)))
        return (struct job_match){ array.match.job, 1, true };
    if (!own.match.job && means.array)
        own = latest(&lookup, "array_id = ?", means.array, means.index);
    if (!own.match.job)
        own = latest(&lookup, "id IN (SELECT job FROM job_aliases WHERE alias = ?)", id, UNKNOWN);
    if (!own.match.job)
        own = latest_on_any_server(&lookup, id);
    if (!own.match.job && means.enclosing)
        return search_id(store, means.enclosing, filter, homes);
    return own.match;
}

struct record *search_array(store_t *store, const struct record *element, const struct scope *scope)
{
    double began;
    g_autoptr(GArray) elements = array_elements(store, element, scope, &began);
    struct record *whole = NULL;
    for (unsigned i = 0; i < elements->len; i++) {
        g_autoptr(record_t) other = jobs_load(store, g_array_index(elements, int64_t, i));
        if (other)
            whole = record_add_element(whole, other);
    }
    if (whole)
        whole->array->began = began;
    return whole;
}
