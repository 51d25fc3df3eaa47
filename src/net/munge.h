/* MUNGE credentials, through a libmunge that is loaded when first needed. These block on munged.
 * socket may be NULL for the usual one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#define MUNGE_SCHEME "Munge"

/* A new credential of this process, which only the given user can open, once, within a minute. It
 * is good for this path of a hub alone. */
char *munge_credential(const char *socket, const char *path, uid_t reader, GError **error);

/* Whose credential it is. ERROR_USAGE if the credential is at fault, and not this machine. */
bool munge_open(const char *socket, const char *credential, const char *path, uid_t *uid,
                GError **error);

/* Whether libmunge can be loaded. */
bool munge_check(GError **error);
