/* A plain table whose columns are as wide as their cells. */
#pragma once

#include <glib.h>

#include "term/width.h"

typedef struct table table;

table *table_new(void);
void table_free(table *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(table, table_free)

#define TABLE_BLANK " " /* a cell that shows nothing, not even "-" */

void table_column(table *self, const char *heading, enum align align);

/* Adds the next cell, row by row. The text is cleaned for a terminal; NULL or "" shows as "-". */
void table_cell(table *self, const char *text);

void table_write(const table *self, GString *out);
