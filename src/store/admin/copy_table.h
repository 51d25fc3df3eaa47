/* Whole tables, whatever they hold, from one engine to another. */
#pragma once

#include "store/sql/sql.h"

struct table {
    char *name;
    char *columns, *key; /* names with commas between them */
    GArray *types;       /* of int: each column's */
    GArray *key_places;  /* of int: where the key's columns are among all */
};

/* Of struct table: all that an SQLite database has, with meta last. */
GPtrArray *tables_list(struct sql *sqlite);

/* What is the same for two tables only if their rows are. */
struct digest {
    uint64_t rows, hash;
};
void table_digest(struct sql *db, const struct table *table, struct digest *sum);

/* Adds the rows that the target lacks, which are those after as many as it has. Calls between after
 * every few, with how many it has then. */
void table_copy(struct sql *to, struct sql *from, const struct table *table,
                void (*between)(const struct table *table, uint64_t rows, void *data), void *data);

double table_count(struct sql *db, const struct table *table);
