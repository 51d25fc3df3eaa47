/* Copies the embedded database to PostgreSQL and a time-series server, and makes backups. An
 * interrupted copy resumes where it stopped, unless its source has changed since. */
#pragma once

#include "store/admin/copy_table.h"
#include "store/store.h"

typedef void copy_progress(const char *what, double done, double total);

/* The digest of an SQLite database's tables, except those named in but, which ends with NULL. */
struct digest copy_digest(struct sql *db, const GPtrArray *tables, const char *const *but);

/* Call the functions below outside a transaction. A stamp is a string that changes whenever the
 * source's contents do. */

/* Marks an empty database as the target of a copy, so that no hub uses it, or resumes that copy. */
bool copy_claim(store_t *to, store_t *from, const char *stamp, GError **error);

/* Returns how many rows it has verified, or unknown with an error. */
double copy_records(store_t *to, store_t *from, copy_progress *progress, GError **error);

struct copied_values {
    double verified, too_old;
};
bool copy_series(store_t *from, const char *stamp, copy_progress *progress,
                 struct copied_values *values, GError **error);

/* Writes a snapshot of the database, whatever its engine, to a new SQLite file. Unless words is
 * NULL, it is stored in that file under name, as by store_set_text. */
bool copy_to_file(store_t *store, const char *path, const char *name, const char *words,
                  GError **error);
