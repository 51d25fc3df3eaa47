/* Looks up users' names on workers, since a directory server can hang. */
#pragma once

#include "util/root.h"
#include "util/workers.h"

struct users;

/* on_found is called on the loop when a look-up has ended. */
struct users *users_new(struct workers *workers, root *node, void (*on_found)(void *data),
                        void *data);
void users_free(struct users *users);

/* The name, or NULL while it is being looked up or if the uid has none. */
const char *users_name(struct users *users, unsigned uid);

bool users_busy(const struct users *users);

/* The same look-up, blocking, as a new string. */
char *user_name_now(const root *node, unsigned uid);
