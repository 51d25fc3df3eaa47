/* A text table whose columns are as wide as their cells: plain, or in a frame as MDBenchmark prints
 * them. Every cell is cleaned for a terminal. */
#pragma once

#include <glib.h>

#include "term/width.h"

typedef struct table table;

table *table_new(void);
void table_free(table *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

#define TABLE_BLANK " " /* a cell that shows nothing, not even "-" */

/* One way to fill a table: first all columns, and then the cells row by row. NULL or "" shows as
 * "-". */
void table_column(table *self, const char *heading, enum align align);
void table_cell(table *self, const char *text);

enum table_style {
    TABLE_NUMBER = 1, /* aligned right */
    TABLE_FOLD = 2,   /* if all rows are the same, shown once above the frame */
};

/* The other way: adds a column's next cell, and the first one makes the column. NULL shows as "-",
 * and a column of nothing else is left out. */
void table_add(table *self, const char *heading, enum table_style style, const char *text);

/* A count of 0 is unknown. */
void table_add_count(table *self, const char *heading, enum table_style style, double count);
void table_add_flag(table *self, const char *heading, enum table_style style, gboolean flag);

void table_write(const table *self, GString *out);
void table_write_framed(const table *self, GString *out);
