/* One connection to the hub's records and series, for one thread at a time. All state is in the
 * database, so that any number of connections, in any number of processes, can share it.
 *
 * Every other function of store/ is called inside a transaction. One that fails there leaves
 * results empty and makes store_commit fail. */
#pragma once

#include "format/wire/wire.h"
#include "settings/options.h"
#include "store/sql/sql.h"

typedef struct store {
    struct sql *db;
    const struct series_engine *series;
    struct tsdb *tsdb; /* or NULL */
    char *identity;    /* random, chosen once for each database */
    int folder_lock;
    const struct options *options;
    GTimeZone *day_zone; /* in which usage is summed up by day */
    double now;          /* when the transaction began, by clock_trusted */
    GHashTable *nodes;   /* those that this transaction has read: see store/nodes/nodes.h */
    GString *scratch;
} store_t;

/* The row of meta that a database has while it is being copied into. */
#define STORE_UNFINISHED "unfinished copy"

/* Fails the store if a copy into its database is unfinished, or has replaced what it opened. */
void store_check_identity(store_t *store);

enum store_mode { STORE_READ, STORE_WRITE };
void store_begin(store_t *store, enum store_mode mode);

/* True only if all that was written is on disk. Otherwise none of it was kept. */
bool store_commit(store_t *store, GError **error);

/* A piece is a savepoint: work that can be undone without the rest of the transaction. If the store
 * failed during it, it is undone and error is set. */
void store_begin_piece(store_t *store);
void store_end_piece(store_t *store, bool keep, GError **error);

/* Named numbers in the table meta. Unknown if never set. */
double store_get_number(store_t *store, const char *name);
void store_set_number(store_t *store, const char *name, double number);

/* Named strings in the table meta. The result is a new string, or NULL. */
char *store_get_text(store_t *store, const char *name);
void store_set_text(store_t *store, const char *name, const char *words);

/* For a periodic task that only one of several hubs should do; call it before each round, in a
 * transaction that writes. True if this holder (hub->name) has the lease. It keeps it for at least
 * three quarters of the given time. Another hub can take it once that time passes without
 * renewal. */
bool store_take_lease(store_t *store, const char *task, const char *holder, double seconds);
void store_give_up_leases(store_t *store, const char *holder);

/* A struct as a column's bytes, which last until the next call. */
struct sql_value store_encode(store_t *store, const struct wire_layout *layout, const void *value);

/* False for NULL. Bytes that are damaged fail the transaction. */
bool store_decode(store_t *store, struct sql_value bytes, const struct wire_layout *layout,
                  void *value);
