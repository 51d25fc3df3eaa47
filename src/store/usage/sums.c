#include "store/usage/sums.h"

#include <string.h>

#include "store/migration/old_sums.h"
#include "store/usage/days.h"
#include "util/number.h"

#define SUM_NUMBERS (sizeof(struct sum) / sizeof(uint64_t))
/* Read in pages, since PostgreSQL hands over a whole result at once. */
#define PAGE_SECONDS (32 * 86400L)

/* The bytes are a row's key, so a field's place never changes: add at the end only. */
static const struct wire_field label_fields[] = {
    { WIRE_FIELD(labels, cluster, TEXT) },
    { WIRE_FIELD(labels, user, TEXT) },
    { WIRE_FIELD(labels, uid, NUMBER) },
    { WIRE_FIELD(labels, account, TEXT) },
    { WIRE_FIELD(labels, queue, TEXT) },
    { WIRE_FIELD(labels, gpu_model, TEXT) },
    { WIRE_FIELD(labels, energy_marks, UNSIGNED) },
};
static const struct wire_layout labels_layout = { .fields = label_fields,
                                                  .count = G_N_ELEMENTS(label_fields) };

static void labels_clear(struct labels *labels)
{
    for (size_t i = 0; i < G_N_ELEMENTS(label_fields); i++)
        if (label_fields[i].type == WIRE_TEXT)
            g_free(G_STRUCT_MEMBER(char *, labels, label_fields[i].offset));
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(labels_t, labels_clear)

static bool is_empty(const struct sum *sum)
{
    return memcmp(sum, &(struct sum){ 0 }, sizeof *sum) == 0;
}

static void encode(GString *out, const struct sum *sum)
{
    int64_t numbers[SUM_NUMBERS];
    memcpy(numbers, sum, sizeof numbers);
    for (size_t i = 0; i < SUM_NUMBERS; i++)
        wire_put_varint(out, wire_zigzag(numbers[i]));
}

static struct sum decode(store_t *store, struct sql_value bytes)
{
    int64_t numbers[SUM_NUMBERS] = { 0 };
    struct wire_reader in = { (const uint8_t *)bytes.bytes, (const uint8_t *)bytes.bytes };
    if (bytes.size)
        in.end += bytes.size;
    for (size_t i = 0; i < SUM_NUMBERS && in.at < in.end; i++) {
        uint64_t number;
        if (!wire_get_varint(&in, &number))
            sql_fail(store->db, "a sum of usage is damaged; restore the database from a backup");
        numbers[i] = wire_unzigzag(number);
    }
    struct sum sum;
    memcpy(&sum, numbers, sizeof sum);
    return sum;
}

void sums_split(const store_t *store, const struct charge *charge, day_visit *visit, void *data)
{
    if (!charge->booked)
        return;
    double day = day_of(store, charge->start), next, shares[AMOUNT_COUNT];
    while (day <= charge->end && (next = day_after(store, day)) > day) {
        bool ran = charge_shares_in(charge, day, next, shares);
        for (unsigned i = 0; ran && i < charge->lines->len; i++) {
            const double *amounts = g_array_index(charge->lines, struct charge_line, i).amounts;
            struct labels labels = labels_of_line(charge, i);
            struct sum sum = { .lines = 1,
                               .started = i == 0 && charge->start >= day,
                               .carried = i == 0 && charge->start < day };
            for (int a = 0; a < AMOUNT_COUNT; a++) {
                sum.amounts[a].lines = known(amounts[a]);
                sum.amounts[a].total = sum_steps(known_or(amounts[a], 0) * shares[a] * SUM_SCALE);
            }
            visit((int64_t)day, &labels, &sum, data);
        }
        day = next;
    }
}

void sums_add(int64_t day, const struct labels *labels, const struct sum *sum, void *data)
{
    store_t *store = data;
    struct sql_value key = store_encode(store, &labels_layout, labels);
    sql_rows *rows =
        sql_query(store->db, "SELECT amounts FROM usage_sums WHERE day = $1 AND labels = $2",
                  sql_integer(day), key);
    struct sum total = sql_next(rows) ? decode(store, sql_get_bytes(rows, 0)) : (struct sum){ 0 };
    sql_finish(rows);
    sum_add(&total, sum, 1);
    if (is_empty(&total)) {
        sql_run(store->db, "DELETE FROM usage_sums WHERE day = $1 AND labels = $2",
                sql_integer(day), key);
        return;
    }
    g_autoptr(GString) amounts = g_string_sized_new(64);
    encode(amounts, &total);
    sql_run(store->db,
            "INSERT INTO usage_sums (day, labels, amounts, user_name, uid, account)"
            " VALUES ($1, $2, $3, $4, $5, $6)"
            " ON CONFLICT (day, labels) DO UPDATE SET amounts = excluded.amounts",
            sql_integer(day), key, sql_bytes(amounts), sql_text(labels->user),
            sql_real(labels->uid), sql_text(labels->account));
}

/* The net change to one row. An amended run mostly stays in the same rows, so this writes each
 * once, or not at all. */
struct change {
    int64_t day;
    struct labels labels;
    struct sum sum;
};

struct rebooking {
    store_t *store;
    GHashTable *by_key;
    GPtrArray *changes;
    int sign;
};

static void note_change(int64_t day, const struct labels *labels, const struct sum *sum, void *data)
{
    struct rebooking *self = data;
    GString *text = g_string_sized_new(64);
    wire_put_varint(text, (uint64_t)day);
    wire_encode(text, &labels_layout, labels);
    g_autoptr(GBytes) key = g_string_free_to_bytes(text);
    struct change *change = g_hash_table_lookup(self->by_key, key);
    if (!change) {
        change = g_new(struct change, 1);
        *change = (struct change){ .day = day, .labels = *labels };
        g_ptr_array_add(self->changes, change);
        g_hash_table_insert(self->by_key, g_steal_pointer(&key), change);
    }
    sum_add(&change->sum, sum, self->sign);
}

void sums_rebook(store_t *store, const struct charge *old, const struct charge *charge)
{
    g_autoptr(GHashTable) by_key =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(g_free);
    struct rebooking self = { store, by_key, changes, -1 };
    sums_split(store, old, note_change, &self);
    self.sign = 1;
    if (charge)
        sums_split(store, charge, note_change, &self);
    for (unsigned i = 0; i < changes->len; i++) {
        const struct change *change = changes->pdata[i];
        if (!is_empty(&change->sum))
            sums_add(change->day, &change->labels, &change->sum, store);
    }
}

struct gathering {
    store_t *store;
    int64_t first;
    GHashTable *sums; /* by the bytes of their labels */
};

static void gather(struct gathering *self, int64_t day, struct sql_value labels,
                   const struct sum *more)
{
    g_autoptr(GBytes) key = g_bytes_new(labels.bytes, labels.size);
    struct sum *sum = g_hash_table_lookup(self->sums, key);
    if (!sum)
        g_hash_table_insert(self->sums, g_steal_pointer(&key), sum = g_new0(struct sum, 1));
    sum_add(sum, more, 1);
    sum->started += day == self->first ? more->carried : 0;
}

static void gather_old(int64_t day, const struct labels *labels, const struct sum *sum, void *data)
{
    struct gathering *self = data;
    gather(self, day, store_encode(self->store, &labels_layout, labels), sum);
}

static void gather_days(struct gathering *self, const struct job_filter *filter, int64_t since,
                        int64_t until)
{
    g_auto(sql_draft) draft = sql_draft_new("SELECT day, labels, amounts FROM usage_sums");
    sql_draft_add(&draft, " WHERE day >= ?", sql_integer(since));
    sql_draft_add(&draft, " AND day < ?", sql_integer(until));
    scope_restrict(filter->scope, &draft);
    sql_draft_add_if(&draft, " AND user_name = ?", sql_text(filter->user));
    sql_draft_add_if(&draft, " AND account = ?", sql_text(filter->account));
    g_autoptr(sql_rows) rows = sql_draft_query(self->store->db, &draft);
    while (sql_next(rows)) {
        struct sum sum = decode(self->store, sql_get_bytes(rows, 2));
        gather(self, sql_get_integer(rows, 0), sql_get_bytes(rows, 1), &sum);
    }
    old_sums_each(self->store, since, until, gather_old, self);
}

/* The first day from the given one on that has a sum. */
static int64_t next_day_summed(store_t *store, int64_t since)
{
    double day = fmin(sql_number(store->db, "SELECT min(day) FROM usage_sums WHERE day >= $1",
                                 sql_integer(since)),
                      old_sums_next_day(store, since));
    return known(day) ? (int64_t)day : INT64_MAX;
}

void sums_each(store_t *store, const struct job_filter *filter, int64_t since, int64_t until,
               int64_t first, sum_visit *visit, void *data)
{
    g_autoptr(GHashTable) sums =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
    struct gathering self = { store, first, sums };
    while (since < until) {
        gather_days(&self, filter, since, MIN(since + PAGE_SECONDS, until));
        since += PAGE_SECONDS;
        since = since < until ? next_day_summed(store, since) : since;
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, sums);
    for (void *key, *sum; g_hash_table_iter_next(&each, &key, &sum);) {
        g_auto(labels_t) labels = { .uid = UNKNOWN };
        struct sql_value bytes = { SQL_BYTES, .bytes = g_bytes_get_data(key, NULL),
                                   .size = g_bytes_get_size(key) };
        if (!is_empty(sum) && store_decode(store, bytes, &labels_layout, &labels))
            visit(&labels, sum, data);
    }
}
