/* Writes a file that must appear whole or not at all. It is built in a temporary folder beside its
 * destination, such as FILE.partial-Ab12Cd, which is removed when the program ends, also by a
 * signal. What SIGKILL or a power loss leaves is removed when the next such file is begun there. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The path of an empty file of mode 600, which lasts until partial_end; or NULL, with errno set. A
 * program has one at a time. */
const char *partial_begin(const char *path);

/* Syncs the file to disk and renames it to path. On failure, returns false with errno set. */
bool partial_keep(const char *path);

void partial_end(void);
