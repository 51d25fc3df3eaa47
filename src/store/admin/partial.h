/* A file that must appear whole or not at all. It grows in a folder beside its place, such as
 * FILE.partial-Ab12Cd. That goes when the program ends, also by a signal. What SIGKILL or a loss of
 * power leaves is removed when the next such file is begun in the same folder. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The path of an empty file of mode 600, which lasts until partial_end; or NULL, with errno set. A
 * program has one at a time. */
const char *partial_begin(const char *path);

/* Puts the file on disk, and in its place. False with errno set. */
bool partial_keep(const char *path);

void partial_end(void);
