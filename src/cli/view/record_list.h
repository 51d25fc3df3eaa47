/* Records as a table: fitted to a terminal, or in full for a pipe. */
#pragma once

#include <stdio.h>

#include "util/json.h"

typedef GArray record_list;
record_list *record_list_new(void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(record_list, g_array_unref)

/* Keeps only what the table shows. */
void record_list_add(record_list *list, const json_t *record, GTimeZone *zone);

/* sort is the order that they are in, as in --sort; its columns are the last to give way. */
void record_list_write(const record_list *list, const char *sort, GString *out, FILE *stream);
