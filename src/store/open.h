/* Opens and closes a store, with the engines that the settings choose. */
#pragma once

#include "store/store.h"

/* The data folder: --data, or its default. A new string. */
char *store_folder(const struct options *options);

/* Creates or migrates the database if needed. The options must outlive the store. */
store_t *store_open(const struct options *options, GError **error);
/* For admin commands. Fails unless a hub has used the database; statements have no time limit. */
store_t *store_open_existing(const struct options *options, GError **error);
/* The same for the target of a copy, which may be new or unfinished. */
store_t *store_open_as_target(const struct options *options, GError **error);
void store_close(store_t *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(store_t, store_close)

/* Keeps all other processes from the database until the store is closed. */
bool store_take_alone(store_t *store, GError **error);
