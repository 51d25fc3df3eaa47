#include "store/store.h"

#include <errno.h>
#include <unistd.h>

#include "store/nodes.h"
#include "store/schema.h"
#include "store/series.h"
#include "util/clock.h"
#include "util/dates.h"
#include "util/error.h"

#define DATABASE_FILE "jobgauge.db"

char *store_folder(const struct options *options)
{
    if (options->hub.data)
        return g_strdup(options->hub.data);
    return g_build_filename(geteuid() == 0 ? "/var/lib" : g_get_user_data_dir(), "jobgauge", NULL);
}

static struct sql *open_database(const struct options *options, GError **error)
{
    g_autofree char *folder = store_folder(options);
    if (g_mkdir_with_parents(folder, 0700) != 0) {
        fail_with(error, "cannot make %s: %s; set --data", folder, g_strerror(errno));
        return NULL;
    }
    g_autofree char *path = g_build_filename(folder, DATABASE_FILE, NULL);
    return sqlite_open(path, error);
}

static char *stored_zone(struct sql *db)
{
    g_autoptr(sql_rows) rows =
        sql_query(db, "SELECT words FROM meta WHERE name = $1", sql_text("zone"));
    return sql_next(rows) ? g_strdup(sql_get_text(rows, 0)) : NULL;
}

/* Days stay those of the zone that the database began in, since its sums were made for them. */
static bool choose_day_zone(store_t *store, GError **error)
{
    g_autofree char *name = stored_zone(store->db);
    if (!name) {
        g_autofree char *site = dates_zone_name(store->options->hub.time_zone);
        sql_run(store->db,
                "INSERT INTO meta (name, words) VALUES ('zone', $1) ON CONFLICT DO NOTHING",
                sql_text(site));
        name = stored_zone(store->db);
    }
    return sql_take_error(store->db, error) && (store->day_zone = dates_zone(name, error));
}

store_t *store_open(const struct options *options, GError **error)
{
    g_autoptr(GTimeZone) site_zone = dates_zone(options->hub.time_zone, error);
    if (!site_zone)
        return NULL;
    g_autoptr(store_t) store = g_new0(store_t, 1);
    store->options = options;
    store->series = &series_in_sql;
    store->scratch = g_string_new(NULL);
    store->nodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stored_node_free);
    store->db = open_database(options, error);
    if (!store->db || !schema_migrate(store->db, schema_steps, error) ||
        !choose_day_zone(store, error))
        return NULL;
    return g_steal_pointer(&store);
}

void store_close(store_t *store)
{
    if (!store)
        return;
    sql_close(store->db);
    g_clear_pointer(&store->day_zone, g_time_zone_unref);
    g_hash_table_unref(store->nodes);
    g_string_free(store->scratch, TRUE);
    g_free(store);
}

void store_begin(store_t *store, enum store_mode mode)
{
    const struct sql_engine *engine = store->db->engine;
    sql_script(store->db, mode == STORE_WRITE ? engine->begin_write : engine->begin_read);
    store->now = clock_wall();
}

bool store_commit(store_t *store, GError **error)
{
    g_hash_table_remove_all(store->nodes);
    sql_script(store->db, "COMMIT");
    if (sql_take_error(store->db, error))
        return true;
    sql_script(store->db, "ROLLBACK");
    sql_take_error(store->db, NULL); /* the engine may have rolled back by itself */
    return false;
}

static void run(store_t *store, const char *statement)
{
    sql_drain(sql_query_with(store->db, statement, NULL, 0));
}

void store_begin_piece(store_t *store)
{
    run(store, "SAVEPOINT piece");
}

void store_end_piece(store_t *store, bool keep, GError **error)
{
    g_hash_table_remove_all(store->nodes);
    g_autoptr(GError) failure = g_steal_pointer(&store->db->error);
    if (!keep || failure)
        run(store, "ROLLBACK TO piece");
    run(store, "RELEASE piece");
    if (!failure)
        return;
    /* The whole transaction is gone, and for the first reason. */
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
