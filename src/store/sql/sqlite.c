/* The SQLite engine, for the embedded database. */
#include "store/sql/sql.h"

#include <sqlite3.h>
#include <sys/stat.h>

#include "util/error.h"

#define BUSY_MILLISECONDS 20000
/* Nobody can write while a checkpoint waits for readers. */
#define CHECKPOINT_MILLISECONDS 500
#define STEPS_BETWEEN_CHECKS 1000
/* The size of the statement cache. Filters make many statements; the fixed ones are far fewer. */
#define STATEMENT_LIMIT 256

struct connection {
    struct sql base;
    sqlite3 *handle;
    GHashTable *statements; /* of struct statement, by their text */
};

struct statement {
    sql_rows base;
    sqlite3_stmt *handle;
    bool kept, in_use;
};

static struct connection *connection_of(struct sql *db)
{
    return (struct connection *)db;
}

static void note_failure(struct sql *db)
{
    sql_fail(db, sqlite3_errmsg(connection_of(db)->handle));
}

static void script(struct sql *db, const char *text)
{
    if (sqlite3_exec(connection_of(db)->handle, text, NULL, NULL, NULL) != SQLITE_OK)
        note_failure(db);
}

static void begin(struct sql *db, bool write)
{
    script(db, write ? "BEGIN IMMEDIATE" : "BEGIN");
}

static void statement_free(void *data)
{
    struct statement *statement = data;
    sqlite3_finalize(statement->handle);
    g_free(statement);
}

static struct statement *prepare(struct connection *self, const char *text)
{
    struct statement *kept = g_hash_table_lookup(self->statements, text);
    if (kept && !kept->in_use)
        return kept;
    /* To SQLite, $2 is a name and ?2 a number. */
    g_autofree char *numbered = g_strdelimit(g_strdup(text), "$", '?');
    sqlite3_stmt *handle;
    if (sqlite3_prepare_v2(self->handle, numbered, -1, &handle, NULL) != SQLITE_OK) {
        note_failure(&self->base);
        return NULL;
    }
    struct statement *statement = g_new(struct statement, 1);
    *statement = (struct statement){ .base = { &self->base }, .handle = handle };
    statement->kept = !kept && g_hash_table_size(self->statements) < STATEMENT_LIMIT;
    if (statement->kept)
        g_hash_table_insert(self->statements, g_strdup(text), statement);
    return statement;
}

static int bind(sqlite3_stmt *handle, int index, const struct sql_value *value)
{
    switch (value->type) {
    case SQL_INTEGER:
        return sqlite3_bind_int64(handle, index, value->integer);
    case SQL_REAL:
        return sqlite3_bind_double(handle, index, value->real);
    case SQL_TEXT:
        return sqlite3_bind_text(handle, index, value->bytes, value->size, SQLITE_STATIC);
    case SQL_BYTES:
        return sqlite3_bind_blob(handle, index, value->bytes, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(handle, index);
    }
}

static sql_rows *query(struct sql *db, const char *text, const struct sql_value *values,
                       unsigned count)
{
    struct statement *statement = prepare(connection_of(db), text);
    if (!statement)
        return NULL;
    statement->in_use = true;
    for (unsigned i = 0; i < count; i++)
        if (bind(statement->handle, (int)i + 1, &values[i]) != SQLITE_OK)
            note_failure(db);
    return &statement->base;
}

static bool next(sql_rows *rows)
{
    int status = sqlite3_step(((struct statement *)rows)->handle);
    if (status != SQLITE_ROW && status != SQLITE_DONE)
        note_failure(rows->db);
    return status == SQLITE_ROW;
}

static struct sql_value column(sql_rows *rows, int index, int type)
{
    sqlite3_stmt *handle = ((struct statement *)rows)->handle;
    if (sqlite3_column_type(handle, index) == SQLITE_NULL)
        return (struct sql_value){ SQL_NULL };
    struct sql_value value = { .type = type };
    if (type == SQL_INTEGER) {
        value.integer = sqlite3_column_int64(handle, index);
    } else if (type == SQL_REAL) {
        value.real = sqlite3_column_double(handle, index);
    } else {
        value.bytes = type == SQL_TEXT ? (const char *)sqlite3_column_text(handle, index)
                                       : sqlite3_column_blob(handle, index);
        value.size = sqlite3_column_bytes(handle, index);
    }
    return value;
}

static void finish(sql_rows *rows)
{
    struct statement *statement = (struct statement *)rows;
    statement->in_use = false;
    if (statement->kept)
        sqlite3_reset(statement->handle);
    else
        statement_free(statement);
}

static int64_t inserted_id(struct sql *db)
{
    return sqlite3_last_insert_rowid(connection_of(db)->handle);
}

static bool has_table(struct sql *db, const char *name)
{
    return sql_number(db, "SELECT count(*) FROM sqlite_master WHERE name = $1", sql_text(name)) > 0;
}

/* A commit is on disk when it returns. Checkpoints are rare, so that a page that every batch of a
 * node rewrites is seldom copied. */
static void adopt(struct sql *db)
{
    /* Only a file that is still empty can be given the means to shrink. */
    if (!has_table(db, "meta"))
        sql_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    sql_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                   "PRAGMA wal_autocheckpoint = 8192;"
                   "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384");
    sql_script(db, "PRAGMA journal_size_limit = " G_STRINGIFY(SQL_LOG_LIMIT));
}

static int64_t log_size(struct sql *db)
{
    g_autofree char *path =
        g_strconcat(sqlite3_db_filename(connection_of(db)->handle, "main"), "-wal", NULL);
    struct stat file;
    return stat(path, &file) == 0 ? file.st_size : 0;
}

static void empty_log(struct sql *db)
{
    sqlite3 *handle = connection_of(db)->handle;
    sqlite3_busy_timeout(handle, CHECKPOINT_MILLISECONDS);
    sqlite3_wal_checkpoint_v2(handle, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(handle, BUSY_MILLISECONDS);
}

static int is_interrupted(void *data)
{
    const struct sql *db = data;
    return db->interrupted && *db->interrupted;
}

static void close_connection(struct sql *db)
{
    g_hash_table_unref(connection_of(db)->statements);
    sqlite3_close(connection_of(db)->handle);
    g_free(db);
}

static const struct sql_engine engine = {
    .key_type = "INTEGER PRIMARY KEY AUTOINCREMENT",
    .bytes_type = "BLOB",
    .clustered = "WITHOUT ROWID",
    .text_type = " TEXT",
    .rewritten = "",
    .begin = begin,
    .script = script,
    .query = query,
    .next = next,
    .column = column,
    .finish = finish,
    .inserted_id = inserted_id,
    .has_table = has_table,
    .adopt = adopt,
    .log_size = log_size,
    .empty_log = empty_log,
    .close = close_connection,
};

struct sql *sqlite_open(const char *path, GError **error)
{
    struct connection *self = g_new0(struct connection, 1);
    self->base = (struct sql){ .engine = &engine, .name = g_strdup(path) };
    self->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, statement_free);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2(path, &self->handle, flags, NULL) != SQLITE_OK) {
        fail_with(error, "%s: %s", path, sqlite3_errmsg(self->handle));
        sql_close(&self->base);
        return NULL;
    }
    sqlite3_busy_timeout(self->handle, BUSY_MILLISECONDS);
    sqlite3_progress_handler(self->handle, STEPS_BETWEEN_CHECKS, is_interrupted, self);
    return &self->base;
}

void sqlite_copy(struct sql *to, struct sql *from)
{
    sqlite3_backup *backup =
        sqlite3_backup_init(connection_of(to)->handle, "main", connection_of(from)->handle, "main");
    /* In one step, since any write between two steps would start it over. */
    int status = backup ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    if (status != SQLITE_DONE)
        sql_fail(to, sqlite3_errstr(status));
}
