#include "store/admin/copy.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "store/admin/partial.h"
#include "store/schema.h"
#include "util/error.h"
#include "util/foreach.h"
#include "util/number.h"

static const char *const series_tables[] = { "chunks", "recent", NULL };

struct digest copy_digest(struct sql *db, const GPtrArray *tables, const char *const *but)
{
    struct digest sum = { 0 };
    POINTERS_FOREACH (const struct table, table, tables)
        if (!g_strv_contains(but, table->name))
            table_digest(db, table, &sum);
    return sum;
}

static void empty(struct sql *db, const struct table *table)
{
    g_autofree char *text = g_strconcat("DELETE FROM ", table->name, NULL);
    sql_script(db, text);
}

/* Returns the count of rows. */
static double verify(struct sql *to, struct sql *from, const struct table *table)
{
    struct digest source = { 0 }, target = { 0 };
    table_digest(from, table, &source);
    table_digest(to, table, &target);
    g_autofree char *complaint =
        g_strdup_printf("the copy of table %s differs: %.0f rows, from %.0f", table->name,
                        (double)target.rows, (double)source.rows);
    if (!from->error && (source.rows != target.rows || source.hash != target.hash))
        sql_fail(to, complaint);
    return (double)source.rows;
}

struct copying {
    struct sql *to;
    copy_progress *progress;
    double total; /* rows of the current table */
};

static void begin_step(struct sql *to)
{
    sql_begin(to, true);
    sql_lock(to, STORE_UNFINISHED);
    /* The transaction is idle while a large source table is read, which takes a while. */
    sql_script(to, "SET LOCAL idle_in_transaction_session_timeout = 0");
}

static void commit_step(const struct table *table, uint64_t rows, void *data)
{
    struct copying *self = data;
    sql_script(self->to, "COMMIT");
    begin_step(self->to);
    self->progress(table->name, (double)rows, self->total);
}

bool copy_claim(store_t *to, store_t *from, const char *stamp, GError **error)
{
    g_autoptr(GPtrArray) tables = tables_list(from->db);
    if (!sql_take_error(from->db, error))
        return false;
    begin_step(to->db);
    g_autofree char *begun = store_get_text(to, STORE_UNFINISHED);
    for (unsigned i = 0; i + 1 < tables->len && g_strcmp0(begun, stamp) != 0; i++)
        if (begun)
            empty(to->db, tables->pdata[i]);
        else if (table_count(to->db, tables->pdata[i]) > 0)
            sql_fail(to->db, "it holds records already, perhaps of a finished copy; a copy needs "
                             "an empty database");
    store_set_text(to, STORE_UNFINISHED, stamp);
    return sql_commit(to->db, error);
}

/* Copies the id sequences, so that a new row never gets the id of an earlier one. */
static void carry_sequences(struct sql *to, struct sql *from)
{
    g_autoptr(sql_rows) rows =
        sql_query_with(from, "SELECT name, seq FROM sqlite_sequence WHERE seq > 0", NULL, 0);
    while (sql_next(rows))
        sql_run(to,
                "SELECT setval(pg_get_serial_sequence($1, attname), $2) FROM pg_attribute"
                " WHERE attrelid = to_regclass($1) AND attidentity <> ''",
                sql_text(sql_get_text(rows, 0)), sql_integer(sql_get_integer(rows, 1)));
}

double copy_records(store_t *to, store_t *from, copy_progress *progress, GError **error)
{
    struct copying self = { to->db, progress, 0 };
    g_autoptr(GPtrArray) tables = tables_list(from->db);
    if (!sql_take_error(from->db, error))
        return UNKNOWN;
    const struct table *meta = tables->pdata[tables->len - 1];
    double rows = 0;
    begin_step(to->db);
    for (unsigned i = 0; i + 1 < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        if (from->tsdb && g_strv_contains(series_tables, table->name))
            continue;
        self.total = table_count(from->db, table);
        table_copy(to->db, from->db, table, commit_step, &self);
        rows += verify(to->db, from->db, table);
    }
    /* Replacing meta removes the STORE_UNFINISHED mark, so it comes last, after all else is
     * verified. */
    carry_sequences(to->db, from->db);
    empty(to->db, meta);
    table_copy(to->db, from->db, meta, NULL, NULL);
    rows += verify(to->db, from->db, meta);
    sql_script(to->db, "DELETE FROM meta WHERE name LIKE 'turn %'");
    if (!to->db->error)
        sql_take_error(from->db, &to->db->error);
    return sql_commit(to->db, error) ? rows : UNKNOWN;
}

static bool fill_from_tables(struct sql *file, struct sql *from, GError **error)
{
    if (!schema_migrate(file, schema_steps, error))
        return false;
    g_autoptr(GPtrArray) tables = tables_list(file);
    sql_script(file, "PRAGMA journal_mode = OFF");
    sql_begin(from, false);
    sql_begin(file, true);
    for (unsigned i = 0; i < tables->len; i++) {
        empty(file, tables->pdata[i]);
        table_copy(file, from, tables->pdata[i], NULL, NULL);
        verify(file, from, tables->pdata[i]);
    }
    return sql_commit(from, error) && sql_commit(file, error);
}

static bool fill(const char *path, store_t *store, const char *name, const char *words,
                 GError **error)
{
    g_autoptr(sql_t) file = sqlite_open(path, error);
    if (!file || (store->options->storage.database && !fill_from_tables(file, store->db, error)))
        return false;
    if (!store->options->storage.database)
        sqlite_copy(file, store->db);
    /* Without a write-ahead log the backup is one file, which can be read from a read-only
     * medium. */
    sql_script(file, "PRAGMA journal_mode = DELETE; DELETE FROM meta WHERE name LIKE 'turn %'");
    if (words)
        store_set_text(&(store_t){ .db = file }, name, words);
    g_autoptr(sql_rows) rows = sql_query_with(file, "PRAGMA quick_check(1)", NULL, 0);
    if (sql_next(rows) && strcmp(sql_get_text(rows, 0), "ok") != 0)
        sql_fail(store->db, "it is damaged; see \"jobgauge store check\"");
    return sql_take_error(file, error) && sql_take_error(store->db, error);
}

bool copy_to_file(store_t *store, const char *path, const char *name, const char *words,
                  GError **error)
{
    if (access(path, F_OK) == 0)
        return fail_with(error, "%s exists already; a backup replaces nothing", path);
    const char *partial = partial_begin(path);
    bool refused = partial && !fill(partial, store, name, words, error);
    bool done = !refused && ((partial && partial_keep(path)) ||
                             fail_with(error, "cannot write %s: %s", path, g_strerror(errno)));
    partial_end();
    return done;
}
