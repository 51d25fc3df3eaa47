/* Reads files below a root folder (--root), so that a captured node can be replayed anywhere. Paths
 * are printf formats, relative to the root ("proc/%d/stat"). All calls are thread-safe and leave
 * errno set on failure. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* A longer file is cut here. */
#define ROOT_READ_LIMIT (16 << 20)

typedef struct root {
    int fd;
    char *path;
    bool live; /* this machine's own "/" */
    int references;
} root;

root *root_new(const char *path, GError **error);
root *root_ref(root *self);
void root_unref(root *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(root, root_unref)

/* A read-only descriptor, or -1. */
int root_open(const root *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The file's bytes, or NULL. */
GString *root_read_bytes(const root *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The file's text as a new string, or NULL. */
char *root_read(const root *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The unsigned integer that the file begins with, or UNKNOWN. */
double root_read_count(const root *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool root_stat(const root *self, struct stat *status, const char *format, ...) G_GNUC_PRINTF(3, 4);
bool root_exists(const root *self, const char *format, ...) G_GNUC_PRINTF(2, 3);

enum root_entries { ROOT_FOLDERS, ROOT_FILES, ROOT_ALL };

/* The names in a folder in no particular order, or NULL. Links count only for ROOT_ALL. */
GPtrArray *root_list(const root *self, enum root_entries which, const char *format, ...)
    G_GNUC_PRINTF(3, 4);
