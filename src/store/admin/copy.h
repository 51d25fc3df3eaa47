/* Moving from the embedded database to PostgreSQL and a time-series server, and backing up. A copy
 * that was cut off goes on where it stopped, unless its source has changed since. */
#pragma once

#include "store/admin/copy_table.h"
#include "store/store.h"

typedef void copy_progress(const char *what, double done, double total);

/* Of all of an SQLite database's tables but those named, which end with NULL. */
struct digest copy_digest(struct sql *db, const GPtrArray *tables, const char *const *but);

/* The functions below are called outside a transaction. A stamp differs whenever the source's
 * contents do. */

/* Marks an empty database as being copied into, so that no hub uses it, or takes up that copy. */
bool copy_claim(store_t *to, store_t *from, const char *stamp, GError **error);

/* Returns how many rows it has verified, or unknown with an error. */
double copy_records(store_t *to, store_t *from, copy_progress *progress, GError **error);

struct copied_values {
    double verified, too_old;
};
bool copy_series(store_t *from, const char *stamp, copy_progress *progress,
                 struct copied_values *values, GError **error);

/* Writes one moment of the database, whatever its engine, to a new SQLite file. That also gets the
 * words, unless they are NULL, as by store_set_words. */
bool copy_to_file(store_t *store, const char *path, const char *name, const char *words,
                  GError **error);
