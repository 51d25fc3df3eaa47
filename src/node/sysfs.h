/* Reads the small files of sysfs, which hold one value each. */
#pragma once

#include "util/root.h"

/* The count in folder/file. If it is unknown, *reason is an errno, or 0 for a file that holds
 * something else. A count may be followed by a unit, or by @ and a time. */
double sysfs_count(const root *node, const char *folder, const char *file, int *reason);
const char *sysfs_reason(int reason);

/* The file's first line without surrounding space, as a new string; or NULL. */
char *sysfs_line(const root *node, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The value of KEY=value in the directory's uevent file, as a new string; or NULL. */
char *sysfs_uevent(const root *node, const char *folder, const char *key);

/* The names in a directory, links included, with numbers in order. Empty if there is no
 * directory. */
GPtrArray *sysfs_list(const root *node, const char *format, ...) G_GNUC_PRINTF(2, 3);
