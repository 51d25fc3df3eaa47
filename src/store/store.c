#include "store/store.h"

#include "store/series/tsdb.h"
#include "util/clock_trust.h"

char *store_get_text(store_t *store, const char *name)
{
    g_autoptr(sql_rows) rows =
        sql_query(store->db, "SELECT words FROM meta WHERE name = $1", sql_text(name));
    return sql_next(rows) ? g_strdup(sql_get_text(rows, 0)) : NULL;
}

void store_set_text(store_t *store, const char *name, const char *words)
{
    sql_run(store->db,
            "INSERT INTO meta (name, words) VALUES ($1, $2)"
            " ON CONFLICT (name) DO UPDATE SET words = excluded.words",
            sql_text(name), sql_text(words));
}

void store_check_identity(store_t *store)
{
    g_autofree char *unfinished = store_get_text(store, STORE_UNFINISHED);
    g_autofree char *identity = store_get_text(store, "identity");
    if (unfinished)
        sql_fail(store->db, "it holds an unfinished copy; run \"jobgauge store copy\" again");
    else if (g_strcmp0(identity, store->identity) != 0)
        sql_fail(store->db, "another database has been copied into it; restart the hub");
}

void store_begin(store_t *store, enum store_mode mode)
{
    sql_begin(store->db, mode == STORE_WRITE);
    store->now = clock_trusted();
    if (!store->db->reconnected)
        return;
    store_check_identity(store);
    store->db->reconnected = store->db->error != NULL;
}

bool store_commit(store_t *store, GError **error)
{
    g_hash_table_remove_all(store->nodes);
    /* Send the series first, since a batch that is committed is never taken again. */
    if (store->tsdb && !store->db->error)
        tsdb_flush(store->tsdb, &store->db->error);
    if (store->tsdb)
        tsdb_discard(store->tsdb);
    return sql_commit(store->db, error);
}

static void run(store_t *store, const char *statement)
{
    sql_drain(sql_query_with(store->db, statement, NULL, 0));
}

void store_begin_piece(store_t *store)
{
    run(store, "SAVEPOINT piece");
    if (store->tsdb)
        tsdb_mark(store->tsdb);
}

void store_end_piece(store_t *store, bool keep, GError **error)
{
    g_hash_table_remove_all(store->nodes);
    g_autoptr(GError) failure = g_steal_pointer(&store->db->error);
    if (!keep || failure)
        run(store, "ROLLBACK TO piece");
    if ((!keep || failure) && store->tsdb)
        tsdb_undo(store->tsdb);
    run(store, "RELEASE piece");
    if (!failure)
        return;
    /* If the rollback failed too, the whole transaction is lost. Keep the original failure as its
     * cause. */
    if (!sql_take_error(store->db, NULL))
        store->db->error = g_error_copy(failure);
    g_propagate_error(error, g_steal_pointer(&failure));
}

double store_get_number(store_t *store, const char *name)
{
    return sql_number(store->db, "SELECT number FROM meta WHERE name = $1", sql_text(name));
}

void store_set_number(store_t *store, const char *name, double number)
{
    sql_run(store->db,
            "INSERT INTO meta (name, number) VALUES ($1, $2)"
            " ON CONFLICT (name) DO UPDATE SET number = excluded.number",
            sql_text(name), sql_real(number));
}

struct sql_value store_encode(store_t *store, const struct wire_layout *layout, const void *value)
{
    wire_encode(g_string_truncate(store->scratch, 0), layout, value);
    return sql_bytes(store->scratch);
}

bool store_decode(store_t *store, struct sql_value bytes, const struct wire_layout *layout,
                  void *value)
{
    if (bytes.type == SQL_NULL)
        return false;
    if (wire_decode(bytes.bytes, bytes.size, layout, value, NULL))
        return true;
    sql_fail(store->db, "a row is damaged; restore the database from a backup");
    return false;
}
