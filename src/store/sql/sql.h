/* One connection to a database, whatever its engine. Statements use $1, $2, ... and the SQL that
 * SQLite 3.26 and PostgreSQL share.
 *
 * The first failure sticks: later statements do nothing and find no rows, until sql_take_error. So
 * a piece of work checks once, at its end. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A write-ahead log that is longer than this is due to be emptied. */
#define SQL_LOG_LIMIT 67108864

struct sql_value {
    enum { SQL_NULL, SQL_INTEGER, SQL_REAL, SQL_TEXT, SQL_BYTES } type;
    int64_t integer;
    double real;
    const char *bytes;
    size_t size;
};

/* An unknown number or a NULL pointer gives SQL NULL. Texts and bytes must outlive the rows. */
struct sql_value sql_integer(int64_t value);
struct sql_value sql_real(double value);
struct sql_value sql_text(const char *text);
struct sql_value sql_bytes(const GString *bytes);

typedef struct sql {
    const struct sql_engine *engine;
    char *name; /* for messages; holds no password */
    GError *error;
    const _Atomic bool *interrupted; /* while this is true, statements fail; may be NULL */
    bool reconnected; /* set by the engine: a copy may have replaced the database meanwhile */
    bool unlimited;   /* statements in a transaction have no time limit, for work on whole tables */
} sql_t;

/* An engine's own structs begin with these. */
typedef struct sql_rows {
    struct sql *db;
} sql_rows;

struct sql_engine {
    /* What stands for {KEY}, {BYTES}, " TEXT", {CLUSTERED} and {REWRITTEN} in the schema. */
    const char *key_type, *bytes_type, *text_type, *clustered, *rewritten;

    void (*begin)(struct sql *db, bool write);
    void (*script)(struct sql *db, const char *text);
    sql_rows *(*query)(struct sql *db, const char *text, const struct sql_value *values,
                       unsigned count);
    bool (*next)(sql_rows *rows);
    struct sql_value (*column)(sql_rows *rows, int index, int type);
    void (*finish)(sql_rows *rows);
    int64_t (*inserted_id)(struct sql *db);
    bool (*has_table)(struct sql *db, const char *name);
    /* Locks the name against other writers until the transaction ends. NULL for an engine whose
     * writing transactions lock the whole database. */
    void (*lock)(struct sql *db, const char *name);
    bool (*try_lock)(struct sql *db, const char *name);
    /* Keeps all other connections out for as long as this one is open, or fails. NULL where the
     * database is a file. */
    void (*take_alone)(struct sql *db);
    /* Called once the database is known to be ours and no newer than we are. May be NULL. */
    void (*adopt)(struct sql *db);
    /* Both are NULL where a server keeps the log. empty_log is called between transactions, waits
     * a moment for readers, and leaves the log as it is if they stay. */
    int64_t (*log_size)(struct sql *db);
    void (*empty_log)(struct sql *db);
    void (*close)(struct sql *db);
};

/* Creates the file if it is missing. */
struct sql *sqlite_open(const char *path, GError **error);
struct sql *postgres_open(const char *url, GError **error);
void sql_close(struct sql *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_t, sql_close)

/* Copies a snapshot of a database, which others may be writing to, into an empty one. */
void sqlite_copy(struct sql *to, struct sql *from);

/* Records a failure, unless there is one already. */
void sql_fail(struct sql *db, const char *cause);
/* Moves a failure to error, and returns whether there was none. */
bool sql_take_error(struct sql *db, GError **error);

void sql_begin(struct sql *db, bool write);
/* Rolls back after a failure, which it moves to error. */
bool sql_commit(struct sql *db, GError **error);

/* Statements without parameters. */
void sql_script(struct sql *db, const char *text);
void sql_lock(struct sql *db, const char *name);
/* False if another connection has the lock. */
bool sql_try_lock(struct sql *db, const char *name);

/* NULL after a failure, which the functions below take as no rows. */
sql_rows *sql_query_with(struct sql *db, const char *text, const struct sql_value *values,
                         unsigned count);
bool sql_next(sql_rows *rows);
void sql_finish(sql_rows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sql_rows, sql_finish)

/* These run the statement, and finish with the rows. */
void sql_drain(sql_rows *rows);
double sql_first_real(sql_rows *rows);
GArray *sql_integers(sql_rows *rows); /* of int64_t: the first column */
int64_t sql_inserted_id(sql_rows *rows);

#define sql_query(db, text, ...)                                                                   \
    sql_query_with(db, text, (const struct sql_value[]){ __VA_ARGS__ },                            \
                   sizeof((const struct sql_value[]){ __VA_ARGS__ }) / sizeof(struct sql_value))
#define sql_run(...) sql_drain(sql_query(__VA_ARGS__))
#define sql_insert(...) sql_inserted_id(sql_query(__VA_ARGS__))
/* The first row's first column, or unknown. */
#define sql_number(...) sql_first_real(sql_query(__VA_ARGS__))

/* SQL NULL gives 0, unknown, NULL and no bytes. Texts and bytes last until the next row. */
int64_t sql_get_integer(sql_rows *rows, int column);
double sql_get_real(sql_rows *rows, int column);
const char *sql_get_text(sql_rows *rows, int column);
struct sql_value sql_get_bytes(sql_rows *rows, int column);

/* A statement that is put together piece by piece. Only parameters ever carry users' text. */
typedef struct {
    GString *text;
    GArray *values;
} sql_draft;

sql_draft sql_draft_new(const char *start);
void sql_draft_clear(sql_draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sql_draft, sql_draft_clear)

/* Appends text, in which each ? stands for the value. */
void sql_draft_add(sql_draft *draft, const char *text, struct sql_value value);
/* The same, unless the value is NULL. */
void sql_draft_add_if(sql_draft *draft, const char *text, struct sql_value value);
sql_rows *sql_draft_query(struct sql *db, const sql_draft *draft);
