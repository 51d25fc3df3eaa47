/* Copies and verifies whole tables between database engines, whatever they hold. */
#pragma once

#include "store/sql/sql.h"

struct table {
    char *name;
    char *columns, *key; /* comma-separated names */
    GArray *types;       /* of int: each column's type */
    GArray *key_places;  /* of int: the positions of the key's columns */
};

/* Of struct table: all that an SQLite database has, with meta last. */
GPtrArray *tables_list(struct sql *sqlite);

/* A row count and a hash, to tell whether two tables have the same rows. */
struct digest {
    uint64_t rows, hash;
};
void table_digest(struct sql *db, const struct table *table, struct digest *sum);

/* Copies the rows that the target lacks: if it has n rows, those after the first n in key order.
 * Calls between after each page, with the target's new row count. */
void table_copy(struct sql *to, struct sql *from, const struct table *table,
                void (*between)(const struct table *table, uint64_t rows, void *data), void *data);

double table_count(struct sql *db, const struct table *table);
