/* Whole days come from the daily sums. Partial days at the period's ends, and running jobs, come
 * from the jobs' own charges. */
#include "store/usage/usage.h"

#include <string.h>

#include "model/gpu_model.h"
#include "store/jobs/index.h"
#include "store/usage/curves.h"
#include "store/usage/days.h"
#include "store/usage/gpu_models.h"
#include "store/usage/sums.h"
#include "util/number.h"

/* Running jobs' curves are in their nodes' rows. Without this limit, all would stay in memory. */
#define NODES_KEPT 500

const char *const usage_key_names[USAGE_KEY_COUNT + 1] = { "user", "account", "queue",
                                                           "gpu-model" };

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

static struct usage_row *row_new(GPtrArray *rows, const char *name)
{
    struct usage_row *row = g_new0(struct usage_row, 1);
    row->name = g_strdup(name);
    set_unknown(row->amounts, AMOUNT_COUNT);
    g_ptr_array_add(rows, row);
    return row;
}

void usage_row_add(struct usage_row *into, const struct usage_row *more)
{
    into->jobs += more->jobs;
    into->energy_marks |= more->energy_marks;
    for (int a = 0; a < AMOUNT_COUNT; a++)
        into->amounts[a] = add_known(into->amounts[a], more->amounts[a]);
}

static bool passes(const char *wanted, const char *value)
{
    return !wanted || g_strcmp0(wanted, value) == 0;
}

static bool is_wanted(const struct job_filter *filter, const struct labels *labels)
{
    return scope_includes(filter->scope, labels->user, labels->uid, labels->account) &&
           passes(filter->cluster, labels->cluster) && passes(filter->user, labels->user) &&
           passes(filter->account, labels->account) && passes(filter->queue, labels->queue);
}

static void add_to_row(struct summing *summing, const struct labels *labels,
                       const struct usage_row *more)
{
    const char *names[] = { labels->user, labels->account, labels->queue, labels->gpu_model };
    const char *name = names[summing->key] ?: "";
    struct usage_row *row = g_hash_table_lookup(summing->by_name, name);
    if (!row) {
        row = row_new(summing->rows, name);
        g_hash_table_insert(summing->by_name, row->name, row);
    }
    usage_row_add(row, more);
}

static void add_sum(const struct labels *labels, const struct sum *sum, void *data)
{
    struct summing *summing = data;
    if (!is_wanted(summing->filter, labels))
        return;
    struct usage_row more = { .jobs = (int64_t)sum->started, .energy_marks = labels->energy_marks };
    for (int a = 0; a < AMOUNT_COUNT; a++)
        more.amounts[a] = sum_amount(sum, a);
    add_to_row(summing, labels, &more);
}

static void mark_ends(store_t *store, int64_t job, struct charge *charge, double since,
                      double until)
{
    double times[2];
    unsigned count = 0;
    if (charge_lacks_mark(charge, since))
        times[count++] = since;
    if (charge_lacks_mark(charge, until))
        times[count++] = until;
    curves_mark(store, job, charge, times, count);
    if (g_hash_table_size(store->nodes) > NODES_KEPT)
        g_hash_table_remove_all(store->nodes);
}

static void add_charge(struct summing *summing, int64_t job, struct charge *charge, double since,
                       double until)
{
    const struct job_filter *filter = summing->filter;
    struct labels labels = labels_of_line(charge, 0);
    double shares[AMOUNT_COUNT];
    if (!is_wanted(filter, &labels))
        return;
    mark_ends(summing->store, job, charge, since, until);
    if (!charge_shares_in(charge, since, until, shares))
        return;
    for (unsigned i = 0; i < charge->lines->len; i++) {
        labels = labels_of_line(charge, i);
        struct usage_row more = { .energy_marks = labels.energy_marks };
        more.jobs = i == 0 && (since == filter->since || charge->start >= since);
        for (int a = 0; a < AMOUNT_COUNT; a++)
            more.amounts[a] =
                g_array_index(charge->lines, struct charge_line, i).amounts[a] * shares[a];
        add_to_row(summing, &labels, &more);
    }
}

static void add_jobs(struct summing *summing, sql_rows *query, bool booked, double since,
                     double until)
{
    g_autoptr(sql_rows) rows = query;
    while (sql_next(rows)) {
        g_auto(charge_t) charge;
        charge_init(&charge);
        if (store_decode(summing->store, sql_get_bytes(rows, 1), &charge_layout, &charge) &&
            charge.booked == booked && charge.lines->len)
            add_charge(summing, sql_get_integer(rows, 0), &charge, since, until);
    }
}

static void add_ended(struct summing *summing, double since, double until)
{
    if (since >= until)
        return;
    add_jobs(summing, index_charges_between(summing->store, since, until), true, since, until);
}

/* Takes rows that are keyed by each spelling of a GPU model, and returns one row for each model. */
static GPtrArray *join_spellings(store_t *store, GPtrArray *taken)
{
    g_autoptr(GPtrArray) spellings = taken;
    g_autoptr(GPtrArray) models = gpu_models_load(store);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *rows = g_ptr_array_new_with_free_func(row_free);
    for (unsigned i = 0; i < spellings->len; i++) {
        const struct usage_row *more = spellings->pdata[i];
        g_autofree char *name = gpu_models_name(models, more->name);
        /* A type that is only a vendor's name has an empty key. Keep it apart from jobs with no
         * GPU. */
        g_autofree char *key = gpu_model_key(name);
        struct usage_row *row = g_hash_table_lookup(by_key, *key ? key : name);
        if (!row)
            g_hash_table_insert(by_key, g_strdup(*key ? key : name), row = row_new(rows, name));
        if (strcmp(name, row->name) < 0) {
            g_free(row->name);
            row->name = g_steal_pointer(&name);
        }
        usage_row_add(row, more);
    }
    return rows;
}

GPtrArray *usage_sum(store_t *store, const struct job_filter *filter, enum usage_key key)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    struct summing summing = { store, filter, key, g_ptr_array_new_with_free_func(row_free),
                               by_name };
    double since = filter->since, until = filter->until;
    double first = day_of(store, since), last = day_of(store, until);
    if (first < since)
        first = day_after(store, first);
    if (first < last) {
        add_ended(&summing, since, first);
        /* A job that was running when the period began counts on its first day. */
        sums_each(store, filter, (int64_t)first, (int64_t)last,
                  first == since ? (int64_t)first : -1, add_sum, &summing);
        add_ended(&summing, last, until);
    } else {
        add_ended(&summing, since, until);
    }
    add_jobs(
        &summing,
        sql_query_with(store->db, "SELECT id, charge FROM jobs WHERE settled IS NOT NULL", NULL, 0),
        false, since, until);
    return key == USAGE_BY_GPU_MODEL ? join_spellings(store, summing.rows) : summing.rows;
}

bool usage_has_name(store_t *store, const struct scope *scope, const char *column, const char *name)
{
    g_auto(sql_draft) draft = sql_draft_new("SELECT id FROM jobs WHERE ");
    g_string_append(draft.text, column);
    sql_draft_add(&draft, " = ?", sql_text(name));
    scope_restrict(scope, &draft);
    g_string_append(draft.text, " LIMIT 1");
    return known(sql_first_real(sql_draft_query(store->db, &draft)));
}

GPtrArray *usage_names(store_t *store, const struct scope *scope, const char *column)
{
    g_auto(sql_draft) draft = sql_draft_new("");
    g_string_printf(draft.text, "SELECT DISTINCT %s FROM jobs WHERE %s <> ''", column, column);
    scope_restrict(scope, &draft);
    g_string_append(draft.text, " ORDER BY 1");
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(sql_rows) rows = sql_draft_query(store->db, &draft);
    while (sql_next(rows))
        g_ptr_array_add(names, g_strdup(sql_get_text(rows, 0)));
    return names;
}
