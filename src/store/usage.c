/* Whole days come from usage_days. The ends of the period, and running jobs, come from the jobs. */
#include "store/usage.h"

#include <string.h>

#include "util/number.h"

const char *const usage_key_names[USAGE_KEY_COUNT + 1] = { "user", "account", "queue",
                                                           "gpu-model" };
static const char *const key_columns[USAGE_KEY_COUNT] = { "user_name", "account", "queue",
                                                          "gpu_model" };

struct summing {
    store_t *store;
    const struct job_filter *filter;
    enum usage_key key;
    GPtrArray *rows;
    GHashTable *by_name;
};

static void row_free(void *data)
{
    g_free(((struct usage_row *)data)->name);
    g_free(data);
}

static struct usage_row *row_named(struct summing *summing, const char *name)
{
    struct usage_row *row = g_hash_table_lookup(summing->by_name, name);
    if (row)
        return row;
    row = g_new0(struct usage_row, 1);
    row->name = g_strdup(name);
    set_unknown(row->amounts, AMOUNT_COUNT);
    g_ptr_array_add(summing->rows, row);
    g_hash_table_insert(summing->by_name, row->name, row);
    return row;
}

static void add_days(struct summing *summing, double since, double until)
{
    const struct job_filter *filter = summing->filter;
    const char *column = key_columns[summing->key];
    g_auto(sql_draft) draft = sql_draft_new("");
    g_string_printf(draft.text, "SELECT %s, known, ", column);
    /* A job that was running when the period began counts on its first day. */
    sql_draft_add(&draft,
                  "sum(started + CASE WHEN day = ? THEN carried ELSE 0 END), sum(cpu_held),"
                  " sum(cpu_measured), sum(cpu_used), sum(gpu_held), sum(gpu_measured),"
                  " sum(gpu_used), sum(energy) FROM usage_days WHERE entries > 0",
                  sql_integer(since == filter->since ? (int64_t)since : -1));
    sql_draft_add(&draft, " AND day >= ?", sql_integer((int64_t)since));
    sql_draft_add(&draft, " AND day < ?", sql_integer((int64_t)until));
    scope_restrict(filter->scope, &draft);
    sql_draft_add_if(&draft, " AND cluster = ?", sql_text(filter->cluster));
    sql_draft_add_if(&draft, " AND user_name = ?", sql_text(filter->user));
    sql_draft_add_if(&draft, " AND account = ?", sql_text(filter->account));
    sql_draft_add_if(&draft, " AND queue = ?", sql_text(filter->queue));
    g_string_append_printf(draft.text, " GROUP BY %s, known", column);

    g_autoptr(sql_rows) rows = sql_draft_query(summing->store->db, &draft);
    while (sql_next(rows)) {
        struct usage_row *row = row_named(summing, sql_get_text(rows, 0));
        row->jobs += (int64_t)sql_get_real(rows, 2);
        row->energy_marks |= (uint64_t)sql_get_integer(rows, 1) >> ENERGY_MARKS_SHIFT;
        for (int a = 0; a < AMOUNT_COUNT; a++)
            if (sql_get_integer(rows, 1) & 1 << a)
                row->amounts[a] =
                    add_known(row->amounts[a], sql_get_real(rows, 3 + a) / AMOUNT_SCALE);
    }
}

static bool passes(const char *wanted, const char *value)
{
    return !wanted || g_strcmp0(wanted, value) == 0;
}

static void add_charge(struct summing *summing, const struct charge *charge, double since,
                       double until)
{
    const struct job_filter *filter = summing->filter;
    double part = charge_part_in(charge, since, until);
    if (!known(part) || !scope_includes(filter->scope, charge->user, charge->account) ||
        !passes(filter->cluster, charge->cluster) || !passes(filter->user, charge->user) ||
        !passes(filter->account, charge->account) || !passes(filter->queue, charge->queue))
        return;
    for (unsigned i = 0; i < charge->lines->len; i++) {
        const struct charge_line *line = &g_array_index(charge->lines, struct charge_line, i);
        const char *names[] = { charge->user, charge->account, charge->queue, line->gpu_model };
        struct usage_row *row = row_named(summing, names[summing->key] ?: "");
        row->jobs += i == 0 && (since == filter->since || charge->start >= since);
        row->energy_marks |= i == 0 ? charge->energy_marks : 0;
        for (int a = 0; a < AMOUNT_COUNT; a++)
            row->amounts[a] = add_known(row->amounts[a], line->amounts[a] * part);
    }
}

static void add_jobs(struct summing *summing, sql_rows *query, bool booked, double since,
                     double until)
{
    g_autoptr(sql_rows) rows = query;
    while (sql_next(rows)) {
        g_auto(charge_t) charge;
        charge_init(&charge);
        if (store_decode(summing->store, sql_get_bytes(rows, 0), &charge_layout, &charge) &&
            charge.booked == booked)
            add_charge(summing, &charge, since, until);
    }
}

static void add_ended(struct summing *summing, double since, double until)
{
    if (since >= until)
        return;
    store_t *store = summing->store;
    double earliest = search_earliest_start(store, since);
    add_jobs(
        summing,
        sql_query(
            store->db,
            "SELECT charge FROM jobs WHERE start_time >= $1 AND start_time < $2 AND end_time >= $3",
            sql_real(earliest), sql_real(until), sql_real(since)),
        true, since, until);
}

GPtrArray *usage_sum(store_t *store, const struct job_filter *filter, enum usage_key key)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    struct summing summing = { store, filter, key, g_ptr_array_new_with_free_func(row_free),
                               by_name };
    double since = filter->since, until = filter->until;
    double first = usage_day(store, since), last = usage_day(store, until);
    if (first < since)
        first = usage_next_day(store, first);
    if (first < last) {
        add_ended(&summing, since, first);
        add_days(&summing, first, last);
        add_ended(&summing, last, until);
    } else {
        add_ended(&summing, since, until);
    }
    add_jobs(
        &summing,
        sql_query_with(store->db, "SELECT charge FROM jobs WHERE settled IS NOT NULL", NULL, 0),
        false, since, until);
    return summing.rows;
}
