/* Loads options from the command line and the settings file, as described by one table. */
#pragma once

#include "settings/schema.h"

/* Fills the zeroed struct at values for the command with the given index. Later sources win:
 * defaults, the files, the environment, argv (whose first item is skipped). --help prints and
 * exits. Every failure is ERROR_USAGE. Call settings_clear whatever the result. */
bool settings_load(const struct settings_schema *schema, unsigned command, char **argv,
                   void *values, GStrv *operands, GError **error);

/* The two steps of that. The first takes the options of these rows, and --config, from argv. Its
 * result has a text that it owns for each name that was given, or NULL for a flag. */
GHashTable *settings_parse(const struct command_help *help, const GPtrArray *rows, char **argv,
                           GStrv *operands, GError **error);
bool settings_resolve(const struct settings_schema *schema, unsigned command, GHashTable *given,
                      void *values, GError **error);

/* As settings_load, for a command with its own rows and no file or environment. Rows may share a
 * field, a flag's fallback can only be "on", and a row named "" takes the operands. */
bool settings_take(const struct command_help *help, const struct setting *rows, GStrv *words,
                   void *values, GError **error);
