/* What a user may see, by the settings and the system's users and groups. These can block. */
#pragma once

#include <sys/types.h>

#include "store/search.h"

bool roles_check(const struct access_options *options, GError **error);

/* Widens a scope that has its user to all that the user may see. */
void roles_apply(const struct access_options *options, struct scope *scope);

/* A new string: the user's name, or the number if it has none, as agents name it. */
char *roles_user_name(uid_t uid);
