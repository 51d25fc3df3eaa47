/* The PostgreSQL engine, which several hubs can share. Values travel in binary, so that numbers
 * stay exact.
 *
 * Writers use READ COMMITTED and take locks. The server breaks a deadlock by failing the work in
 * one savepoint of one transaction, whose sender then tries again. */
#include "store/sql/postgres.h"

#include <math.h>
#include <string.h>

#define STATEMENT_LIMIT 512
#define BINARY 1
#define LOCK_KEY "(hashtext(current_schema()), hashtext($1))"
/* The server frees the locks of a closed connection a moment later. */
#define PRESENCE_TRIES 10
#define PRESENCE_PAUSE_MICROSECONDS 100000

/* PostgreSQL's numbers for its types. */
enum { BYTEA = 17, INT8 = 20, TEXT = 25, FLOAT8 = 701, NUMERIC = 1700 };

struct connection {
    struct sql base;
    char *url;
    PGconn *handle;         /* NULL while there is none */
    GHashTable *statements; /* the server's names for them, by their types and text */
    bool alone;
};

struct result {
    sql_rows base;
    PGresult *handle;
    int row;
};

static struct connection *connection_of(struct sql *db)
{
    return (struct connection *)db;
}

static double time_limit(const struct sql *db)
{
    return db->unlimited ? INFINITY : STATEMENT_SECONDS;
}

static void script(struct sql *db, const char *text)
{
    PGconn **handle = &connection_of(db)->handle;
    bool doomed = PQtransactionStatus(*handle) == PQTRANS_INERROR;
    PQclear(postgres_await(db, handle, PQsendQuery(*handle, text), time_limit(db)));
    /* The server answers COMMIT in a failed transaction by rolling back, with no error. */
    if (doomed && strcmp(text, "COMMIT") == 0)
        sql_fail(db, "the transaction was rolled back");
}

/* Every connection holds one shared lock, which "jobgauge store copy" takes exclusively. */
static void claim_presence(struct connection *self)
{
    const char *text = self->alone ? "SELECT pg_try_advisory_lock" LOCK_KEY
                                   : "SELECT pg_try_advisory_lock_shared" LOCK_KEY;
    for (int tries = 1; sql_number(&self->base, text, sql_text("presence")) == 0; tries++) {
        if (tries < PRESENCE_TRIES) {
            g_usleep(PRESENCE_PAUSE_MICROSECONDS);
            continue;
        }
        sql_fail(&self->base, self->alone ? "it is in use; stop its hubs first"
                                          : "\"jobgauge store copy\" is filling it; wait for that");
    }
    if (self->base.error)
        g_clear_pointer(&self->handle, PQfinish);
}

static void take_alone(struct sql *db)
{
    connection_of(db)->alone = true;
    claim_presence(connection_of(db));
}

static void reconnect(struct connection *self)
{
    PQfinish(self->handle);
    g_hash_table_remove_all(self->statements);
    self->handle = postgres_connect(&self->base, self->url);
    claim_presence(self);
}

static void begin(struct sql *db, bool write)
{
    /* The timeout keeps a hub that hangs from holding its locks against the others. */
    const char *text = write ? "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE;"
                               "SET LOCAL idle_in_transaction_session_timeout = '30s'"
                             : "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
    struct connection *self = connection_of(db);
    if (self->handle)
        PQclear(postgres_await(db, &self->handle, PQsendQuery(self->handle, text), PROMPT_SECONDS));
    /* Reconnecting is safe only here, between transactions. Do it after any error: the old
     * connection may be alive, but lead to a server that a failover has made a standby. */
    if (!self->handle || db->error) {
        g_clear_error(&db->error);
        reconnect(self);
        db->reconnected = true;
        sql_script(db, text);
    }
    if (db->unlimited)
        sql_script(db, "SET LOCAL statement_timeout = 0");
}

struct parameters {
    Oid *types;
    const char **bytes;
    int *sizes, *formats;
    uint64_t *numbers;
};

static void parameters_clear(struct parameters *parameters)
{
    g_free(parameters->types);
    g_free(parameters->bytes);
    g_free(parameters->sizes);
    g_free(parameters->formats);
    g_free(parameters->numbers);
}

static struct parameters parameters_of(const struct sql_value *values, unsigned count)
{
    static const Oid types[] = {
        [SQL_INTEGER] = INT8, [SQL_REAL] = FLOAT8, [SQL_TEXT] = TEXT, [SQL_BYTES] = BYTEA
    };
    struct parameters all = { g_new(Oid, count), g_new(const char *, count), g_new(int, count),
                              g_new(int, count), g_new(uint64_t, count) };
    for (unsigned i = 0; i < count; i++) {
        const struct sql_value *value = &values[i];
        bool number = value->type == SQL_INTEGER || value->type == SQL_REAL;
        uint64_t bits = (uint64_t)value->integer;
        if (value->type == SQL_REAL)
            memcpy(&bits, &value->real, sizeof bits);
        all.numbers[i] = GUINT64_TO_BE(bits);
        all.types[i] = types[value->type];
        all.bytes[i] = number                    ? (const char *)&all.numbers[i]
                       : value->type == SQL_NULL ? NULL
                                                 : value->bytes ?: "";
        all.sizes[i] = (int)(number ? sizeof bits : value->size);
        all.formats[i] = BINARY;
    }
    return all;
}

/* Returns the prepared statement's name. Past STATEMENT_LIMIT it uses the unnamed statement, which
 * lasts until the next one is prepared. */
static const char *prepare(struct connection *self, const char *text, const Oid *types,
                           unsigned count)
{
    g_autoptr(GString) key = g_string_new(text);
    for (unsigned i = 0; i < count; i++)
        g_string_append_c(key, (char)('A' + types[i] % 32));
    const char *kept = g_hash_table_lookup(self->statements, key->str);
    if (kept)
        return kept;
    unsigned number = g_hash_table_size(self->statements);
    g_autofree char *name = number < STATEMENT_LIMIT ? g_strdup_printf("s%u", number) : NULL;
    PQclear(postgres_await(&self->base, &self->handle,
                           PQsendPrepare(self->handle, name ?: "", text, (int)count, types),
                           STATEMENT_SECONDS));
    if (self->base.error || !name)
        return "";
    kept = name;
    g_hash_table_insert(self->statements, g_strdup(key->str), g_steal_pointer(&name));
    return kept;
}

static sql_rows *query(struct sql *db, const char *text, const struct sql_value *values,
                       unsigned count)
{
    struct connection *self = connection_of(db);
    struct parameters all = parameters_of(values, count);
    const char *name = prepare(self, text, all.types, count);
    bool sent = !db->error && PQsendQueryPrepared(self->handle, name, (int)count, all.bytes,
                                                  all.sizes, all.formats, BINARY);
    parameters_clear(&all);
    PGresult *handle = db->error ? NULL : postgres_await(db, &self->handle, sent, time_limit(db));
    if (!handle)
        return NULL;
    struct result *result = g_new(struct result, 1);
    *result = (struct result){ { db }, handle, -1 };
    return &result->base;
}

static bool next(sql_rows *rows)
{
    struct result *result = (struct result *)rows;
    return ++result->row < PQntuples(result->handle);
}

static int64_t get_signed(const char *bytes, size_t size)
{
    uint64_t value = *bytes & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return (int64_t)value;
}

/* Decodes NUMERIC, which sum() gives for integers. It has two bytes each for the count of digits,
 * the first digit's power of 10,000, the sign and the scale, and then the digits. */
static double get_numeric(const char *bytes, size_t size)
{
    double value = 0, power = (double)get_signed(bytes + 2, 2);
    for (size_t at = 8; at + 2 <= size; at += 2)
        value += (double)get_signed(bytes + at, 2) * pow(10000, power--);
    return get_signed(bytes + 4, 2) ? -value : value;
}

static struct sql_value column(sql_rows *rows, int index, int type)
{
    const struct result *result = (struct result *)rows;
    if (PQgetisnull(result->handle, result->row, index))
        return (struct sql_value){ SQL_NULL };
    struct sql_value value = { .type = type,
                               .bytes = PQgetvalue(result->handle, result->row, index),
                               .size = (size_t)PQgetlength(result->handle, result->row, index) };
    if (type != SQL_INTEGER && type != SQL_REAL)
        return value;
    Oid stored = PQftype(result->handle, index);
    value.integer = get_signed(value.bytes, value.size);
    value.real = stored == NUMERIC ? get_numeric(value.bytes, value.size) : (double)value.integer;
    if (stored == FLOAT8)
        memcpy(&value.real, &value.integer, sizeof value.real);
    if (stored == FLOAT8 || stored == NUMERIC)
        value.integer = fabs(value.real) < 0x1p63 ? (int64_t)value.real : 0;
    return value;
}

static void finish(sql_rows *rows)
{
    PQclear(((struct result *)rows)->handle);
    g_free(rows);
}

static int64_t inserted_id(struct sql *db)
{
    g_autoptr(sql_rows) rows = sql_query_with(db, "SELECT lastval()", NULL, 0);
    return sql_next(rows) ? sql_get_integer(rows, 0) : 0;
}

static bool has_table(struct sql *db, const char *name)
{
    return sql_number(db,
                      "SELECT count(*) FROM pg_tables"
                      " WHERE schemaname = current_schema() AND tablename = $1",
                      sql_text(name)) > 0;
}

static void lock(struct sql *db, const char *name)
{
    sql_run(db, "SELECT pg_advisory_xact_lock" LOCK_KEY, sql_text(name));
}

static bool try_lock(struct sql *db, const char *name)
{
    return sql_number(db, "SELECT pg_try_advisory_xact_lock" LOCK_KEY, sql_text(name)) > 0;
}

static void close_connection(struct sql *db)
{
    struct connection *self = connection_of(db);
    PQfinish(self->handle);
    g_hash_table_unref(self->statements);
    g_free(self->url);
    g_free(self);
}

static const struct sql_engine engine = {
    .key_type = "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
    .bytes_type = "BYTEA",
    /* So that names sort as in SQLite, and indexes outlive a change of the C library. */
    .text_type = " TEXT COLLATE \"C\"",
    .clustered = "",
    /* A new version of a row fits beside the old one, and is not compressed. */
    .rewritten = "WITH (fillfactor = 50, toast_tuple_target = 8160)",
    .begin = begin,
    .script = script,
    .query = query,
    .next = next,
    .column = column,
    .finish = finish,
    .inserted_id = inserted_id,
    .has_table = has_table,
    .lock = lock,
    .try_lock = try_lock,
    .take_alone = take_alone,
    .close = close_connection,
};

struct sql *postgres_open(const char *url, GError **error)
{
    char *name = postgres_name(url, error);
    if (!name)
        return NULL;
    struct connection *self = g_new0(struct connection, 1);
    self->base = (struct sql){ .engine = &engine, .name = name };
    self->url = g_strdup(url);
    self->statements = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    reconnect(self);
    if (sql_take_error(&self->base, error))
        return &self->base;
    sql_close(&self->base);
    return NULL;
}
