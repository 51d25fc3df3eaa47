/* Reads, writes and copies whole files, and lists folders, at paths that users name. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "util/json.h"

bool file_is_regular(const char *path);

/* The text of a regular file of at most limit bytes, less a byte-order mark. */
char *file_read_text(const char *path, size_t limit, GError **error);

json_t *file_read_object(const char *path, GError **error);

/* Replaces the file atomically, and makes the folders above it. */
bool file_write(const char *path, const char *bytes, gssize length, GError **error);

/* The same for a name that the user gave: a link, pipe or device is written to, not replaced. */
bool file_save(const char *path, const char *text, GError **error);

/* file_write with a copy of source, which stays executable if it was. */
bool file_copy(const char *source, const char *path, GError **error);

/* The sorted names in a folder; none if it cannot be read. */
GPtrArray *folder_list(const char *path);

/* For g_ptr_array_sort. */
int compare_texts(const void *a, const void *b);
