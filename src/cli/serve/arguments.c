#include "cli/serve/arguments.h"

#include <string.h>

/* The agent's options that serve sets itself, or that make no sense beside a hub. */
static const char *const withheld[] = { "listen",   "hub",  "token-file", "hub-ca",
                                        "hub-name", "once", "format",     NULL };

static const struct setting *find(const char *name, enum command command)
{
    if (command == COMMAND_AGENT && g_strv_contains(withheld, name))
        return NULL;
    SETTINGS_FOREACH (&options_schema, row)
        if (setting_is_of(row, command) && strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

GHashTable *serve_arguments_parse(char **argv, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    SETTINGS_FOREACH (&options_schema, row) {
        const struct setting *meant =
            find(row->name, COMMAND_SERVE) ?: find(row->name, COMMAND_HUB);
        if (row == (meant ?: find(row->name, COMMAND_AGENT)))
            g_ptr_array_add(rows, (void *)row);
    }
    g_auto(GStrv) operands = NULL;
    return settings_parse(&options_schema.commands[COMMAND_SERVE].help, rows, argv, &operands,
                          error);
}

GHashTable *serve_arguments_for(GHashTable *given, enum command command)
{
    GHashTable *own = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    GHashTableIter each;
    g_hash_table_iter_init(&each, given);
    for (void *name, *text; g_hash_table_iter_next(&each, &name, &text);)
        if (strcmp(name, "config") == 0 || find(name, command))
            g_hash_table_insert(own, name, g_strdup(text));
    return own;
}
