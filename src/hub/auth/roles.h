/* Decides what a user may see, from the settings and the system's users and groups. These functions
 * can block. */
#pragma once

#include <sys/types.h>

#include "store/jobs/search.h"
#include "store/secrets.h"

bool roles_check(const struct access_options *options, GError **error);

/* Widens a scope that has its user and uid to all that the user may see. */
void roles_apply(const struct access_options *options, struct scope *scope);

/* A new string: the user's name, or the number if it has none, as agents name it. */
char *roles_user_name(uid_t uid);

/* Sets *uid, to unknown if no account has this name. Fails if the directory cannot say. */
bool roles_find_uid(const char *user, double *uid, GError **error);

/* Fails with ERROR_NOT_FOUND if the secret's user is gone, or the name is now somebody else's.
 * Gives a secret that is SECRET_UNBOUND its user's uid. */
bool roles_check_holder(struct secret *secret, GError **error);
