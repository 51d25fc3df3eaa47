#include "store/open.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/nodes/nodes.h"
#include "store/schema.h"
#include "store/series/series.h"
#include "store/series/tsdb.h"
#include "util/dates.h"
#include "util/error.h"
#include "util/program.h"

#define DATABASE_FILE "jobgauge.db"

char *store_folder(const struct options *options)
{
    if (options->hub.data)
        return g_strdup(options->hub.data);
    return program_folder("/var/lib/jobgauge", "jobgauge");
}

/* Every user of the embedded database holds a shared lock on its folder, which a copy takes
 * exclusively. Where the file system has no such locks, they do without. */
static bool lock_folder(store_t *store, int how)
{
    return flock(store->folder_lock, how | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool store_take_alone(store_t *store, GError **error)
{
    if (store->db->engine->take_alone) {
        store->db->engine->take_alone(store->db);
        return sql_take_error(store->db, error);
    }
    return lock_folder(store, LOCK_EX) ||
           fail_with(error, "%s is in use; stop the hub first. Agents keep their data meanwhile",
                     store->db->name);
}

static struct sql *open_database(store_t *store, bool create, GError **error)
{
    if (store->options->storage.database)
        return postgres_open(store->options->storage.database, error);
    g_autofree char *folder = store_folder(store->options);
    g_autofree char *path = g_build_filename(folder, DATABASE_FILE, NULL);
    if (!create && access(path, R_OK) != 0)
        fail_with(error, "cannot read %s: %s; set --data", path, g_strerror(errno));
    else if (g_mkdir_with_parents(folder, 0700) != 0 ||
             (store->folder_lock = open(folder, O_RDONLY | O_CLOEXEC)) < 0)
        fail_with(error, "cannot make %s: %s; set --data", folder, g_strerror(errno));
    else if (!lock_folder(store, LOCK_SH))
        fail_with(error, "%s is being copied by \"jobgauge store copy\"; wait for that", path);
    else
        return sqlite_open(path, error);
    return NULL;
}

/* Stores the proposal unless the name has a value already, and returns the stored value. */
static char *agree_on(store_t *store, const char *name, const char *proposal)
{
    char *words = store_get_text(store, name);
    if (words)
        return words;
    sql_run(store->db, "INSERT INTO meta (name, words) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            sql_text(name), sql_text(proposal));
    return store_get_text(store, name);
}

/* The time zone of days is fixed when the database is created, since the daily sums depend on
 * it. */
static bool choose_day_zone(store_t *store, GError **error)
{
    g_autofree char *site = dates_zone_name(store->options->hub.time_zone);
    g_autofree char *name = agree_on(store, "zone", site);
    return sql_take_error(store->db, error) && (store->day_zone = dates_zone(name, error));
}

static bool choose_series(store_t *store, GError **error)
{
    const struct storage_options *options = &store->options->storage;
    g_autofree char *drawn = g_strdup_printf("%08x", g_random_int());
    store->identity = agree_on(store, "identity", drawn);
    store->series = options->tsdb ? &series_in_tsdb : &series_in_sql;
    if (!options->tsdb && options->tsdb_read)
        return fail_as(error, ERROR_USAGE, "--tsdb-read needs --tsdb");
    return sql_take_error(store->db, error) &&
           (!options->tsdb || (store->tsdb = tsdb_new(options, store->identity, error)));
}

/* Without this, a mistyped name would pass every check, and give an empty backup. */
static bool is_in_use(struct sql *db, GError **error)
{
    if (!db->engine->has_table(db, "meta"))
        sql_fail(db, "no hub has ever used it; check --data or --database");
    return sql_take_error(db, error);
}

enum { MAY_CREATE = 1, MAY_BE_UNFINISHED = 2, NO_TIME_LIMIT = 4 };

static store_t *open_store(const struct options *options, unsigned how, GError **error)
{
    g_autoptr(GTimeZone) site_zone = dates_zone(options->hub.time_zone, error);
    if (!site_zone)
        return NULL;
    g_autoptr(store_t) store = g_new0(store_t, 1);
    store->options = options;
    store->folder_lock = -1;
    store->scratch = g_string_new(NULL);
    store->nodes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, stored_node_free);
    store->db = open_database(store, how & MAY_CREATE, error);
    if (!store->db || !(how & MAY_CREATE || is_in_use(store->db, error)) ||
        !schema_migrate(store->db, schema_steps, error) || !choose_day_zone(store, error) ||
        !choose_series(store, error))
        return NULL; // NOLINT(clang-analyzer-unix.Malloc): the analyzer does not see g_autoptr
    if (!(how & MAY_BE_UNFINISHED))
        store_check_identity(store);
    store->db->unlimited = how & NO_TIME_LIMIT;
    return sql_take_error(store->db, error) ? g_steal_pointer(&store) : NULL;
}

store_t *store_open(const struct options *options, GError **error)
{
    return open_store(options, MAY_CREATE, error);
}

store_t *store_open_existing(const struct options *options, GError **error)
{
    return open_store(options, NO_TIME_LIMIT, error);
}

store_t *store_open_as_target(const struct options *options, GError **error)
{
    return open_store(options, MAY_CREATE | MAY_BE_UNFINISHED | NO_TIME_LIMIT, error);
}

void store_close(store_t *store)
{
    if (!store)
        return;
    sql_close(store->db);
    tsdb_free(store->tsdb);
    g_free(store->identity);
    if (store->folder_lock >= 0)
        close(store->folder_lock);
    g_clear_pointer(&store->day_zone, g_time_zone_unref);
    g_hash_table_unref(store->nodes);
    g_string_free(store->scratch, TRUE);
    g_free(store);
}
