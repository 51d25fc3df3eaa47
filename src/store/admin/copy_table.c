#include "store/admin/copy_table.h"

#include <string.h>
#include <zlib.h>

#include "util/foreach.h"
#include "util/number.h"

#define PAGE_ROWS 2000
#define PARAMETER_LIMIT 999 /* the limit of SQLite 3.26 */

static void table_free(void *data)
{
    struct table *table = data;
    g_free(table->name);
    g_free(table->columns);
    g_free(table->key);
    g_array_unref(table->types);
    g_array_unref(table->key_places);
    g_free(table);
}

static int type_named(const char *name)
{
    return strstr(name, "INT")    ? SQL_INTEGER
           : strstr(name, "TEXT") ? SQL_TEXT
           : strstr(name, "BLOB") ? SQL_BYTES
                                  : SQL_REAL;
}

static void add_name(char **list, const char *name)
{
    g_autofree char *before = *list;
    *list = g_strdup_printf("%s%s\"%s\"", before ?: "", before ? ", " : "", name);
}

static struct table *describe(struct sql *sqlite, const char *name)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){ .name = g_strdup(name),
                             .types = g_array_new(FALSE, FALSE, sizeof(int)),
                             .key_places = g_array_new(FALSE, FALSE, sizeof(int)) };
    g_autoptr(sql_rows) rows =
        sql_query(sqlite, "SELECT name, type, pk FROM pragma_table_info($1) ORDER BY pk, cid",
                  sql_text(name));
    for (int place = 0; sql_next(rows); place++) {
        add_name(&table->columns, sql_get_text(rows, 0));
        g_array_append_vals(table->types, &(int){ type_named(sql_get_text(rows, 1)) }, 1);
        if (!sql_get_integer(rows, 2))
            continue;
        add_name(&table->key, sql_get_text(rows, 0));
        g_array_append_val(table->key_places, place);
    }
    g_autofree char *complaint = g_strdup_printf("table %s has no primary key", name);
    if (!table->key)
        sql_fail(sqlite, complaint);
    return table;
}

GPtrArray *tables_list(struct sql *sqlite)
{
    GPtrArray *tables = g_ptr_array_new_with_free_func(table_free);
    g_autoptr(sql_rows) rows =
        sql_query(sqlite,
                  "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
                  " ORDER BY name = $1, rowid",
                  sql_text("meta"));
    while (sql_next(rows))
        g_ptr_array_add(tables, describe(sqlite, sql_get_text(rows, 0)));
    return tables;
}

double table_count(struct sql *db, const struct table *table)
{
    g_autofree char *text = g_strdup_printf("SELECT count(*) FROM %s", table->name);
    return known_or(sql_first_real(sql_query_with(db, text, NULL, 0)), 0);
}

/* Rows in the order of their keys, which is the same in every engine. */
typedef struct {
    GArray *values; /* row after row */
    GStringChunk *bytes;
    unsigned rows;
} page_t;

static void page_clear(page_t *page)
{
    if (!page->values)
        return;
    g_array_unref(page->values);
    g_string_chunk_free(page->bytes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(page_t, page_clear)

static sql_rows *query_after(struct sql *db, const struct table *table, const page_t *last,
                             uint64_t skipped)
{
    g_auto(sql_draft) draft = sql_draft_new("");
    g_string_printf(draft.text, "SELECT %s FROM %s", table->columns, table->name);
    if (last->rows) {
        const struct sql_value *row =
            &g_array_index(last->values, struct sql_value, last->values->len - table->types->len);
        g_string_append_printf(draft.text, " WHERE (%s) > (", table->key);
        for (unsigned i = 0; i < table->key_places->len; i++)
            sql_draft_add(&draft, i ? ", ?" : "?", row[g_array_index(table->key_places, int, i)]);
        g_string_append_c(draft.text, ')');
    }
    g_string_append_printf(draft.text, " ORDER BY %s LIMIT %d", table->key, PAGE_ROWS);
    sql_draft_add(&draft, " OFFSET ?", sql_integer(last->rows ? 0 : (int64_t)skipped));
    return sql_draft_query(db, &draft);
}

/* Reads the next page. If page is zeroed, it starts after `skipped` rows. False at the end. */
static bool turn_page(struct sql *db, const struct table *table, page_t *page, uint64_t skipped)
{
    g_auto(page_t) last = *page;
    g_autoptr(sql_rows) rows = query_after(db, table, &last, skipped);
    *page = (page_t){ g_array_new(FALSE, FALSE, sizeof(struct sql_value)),
                      g_string_chunk_new(1 << 16), 0 };
    for (; sql_next(rows); page->rows++)
        for (unsigned c = 0; c < table->types->len; c++) {
            struct sql_value value =
                db->engine->column(rows, (int)c, g_array_index(table->types, int, c));
            if (value.type == SQL_TEXT || value.type == SQL_BYTES)
                value.bytes =
                    g_string_chunk_insert_len(page->bytes, value.bytes ?: "", (gssize)value.size);
            g_array_append_val(page->values, value);
        }
    return page->rows && !db->error;
}

static uint64_t hash_of(const struct sql_value *value)
{
    uint64_t bits = (uint64_t)value->integer;
    double real = value->real + 0.0; /* SQLite does not keep the sign of a zero */
    switch (value->type) {
    case SQL_NULL:
        return 0;
    case SQL_REAL:
        memcpy(&bits, &real, sizeof bits);
        return bits;
    case SQL_INTEGER:
        return bits;
    default:
        return (uint64_t)value->size << 32 | crc32(0, (const Bytef *)value->bytes, value->size);
    }
}

void table_digest(struct sql *db, const struct table *table, struct digest *sum)
{
    g_auto(page_t) page = { 0 };
    while (turn_page(db, table, &page, 0)) {
        sum->rows += page.rows;
        ELEMENTS_FOREACH (const struct sql_value, value, page.values) {
            sum->hash = (sum->hash ^ hash_of(value)) * 0x9e3779b97f4a7c15U + value->type;
            sum->hash ^= sum->hash >> 32;
        }
    }
}

static void insert_page(struct sql *db, const struct table *table, const page_t *page)
{
    unsigned width = table->types->len, most = PARAMETER_LIMIT / width * width;
    for (unsigned first = 0; first < page->values->len; first += most) {
        g_auto(sql_draft) draft = sql_draft_new("");
        g_string_printf(draft.text, "INSERT INTO %s (%s) VALUES", table->name, table->columns);
        for (unsigned i = 0; i < MIN(most, page->values->len - first); i++) {
            struct sql_value value = g_array_index(page->values, struct sql_value, first + i);
            sql_draft_add(&draft, i == 0 ? " (?" : i % width ? ", ?" : "), (?", value);
        }
        g_string_append_c(draft.text, ')');
        sql_drain(sql_draft_query(db, &draft));
    }
}

void table_copy(struct sql *to, struct sql *from, const struct table *table,
                void (*between)(const struct table *table, uint64_t rows, void *data), void *data)
{
    uint64_t rows = (uint64_t)table_count(to, table);
    g_auto(page_t) page = { 0 };
    while (!to->error && turn_page(from, table, &page, rows)) {
        insert_page(to, table, &page);
        rows += page.rows;
        if (between)
            between(table, rows, data);
    }
}
