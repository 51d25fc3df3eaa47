/* Writes job records as a table: fitted to a terminal, or in full for a pipe. */
#pragma once

#include <stdio.h>

#include "util/json.h"

typedef GArray record_list;
record_list *record_list_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(record_list, g_array_unref)

/* Keeps only what the table shows. */
void record_list_add(record_list *list, const json_t *record, GTimeZone *zone);

/* sort is the records' order, as in --sort. Its columns are the last to be dropped for width. */
void record_list_write(const record_list *list, const char *sort, GString *out, FILE *stream);
