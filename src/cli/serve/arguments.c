#include "cli/serve/arguments.h"

#include <string.h>

#include "settings/tables/table.h"
#include "util/text.h"

/* The agent's options that serve sets itself, or that make no sense beside a hub. */
static const char *const withheld[] = { "listen",   "hub",  "token-file", "hub-ca",
                                        "hub-name", "once", "format",     NULL };

static const struct setting *find(const char *name, unsigned command)
{
    if (command == AGENT && g_strv_contains(withheld, name))
        return NULL;
    SETTINGS_FOREACH (&options_schema, row)
        if (row->commands & command && strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

static const struct setting *find_any(const char *name)
{
    return find(name, SERVE) ?: find(name, HUB) ?: find(name, AGENT);
}

bool serve_arguments_check(char **argv, GError **error)
{
    g_autoptr(GArray) rows = g_array_new(TRUE, TRUE, sizeof(struct setting));
    SETTINGS_FOREACH (&options_schema, row) {
        struct setting copy = *row;
        copy.commands = SERVE;
        if (row == find_any(row->name))
            g_array_append_val(rows, copy);
    }
    const struct setting *const tables[] = { (const void *)rows->data, NULL };
    const struct settings_schema schema = { tables, options_schema.commands };
    return settings_check_arguments(&schema, COMMAND_SERVE, argv, error);
}

static GPtrArray *words_new(const char *command)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, g_strdup(command));
    return words;
}

static void words_add(GPtrArray *words, char **more, int count)
{
    for (int i = 0; i < count; i++)
        g_ptr_array_add(words, g_strdup(more[i]));
}

void words_add_option(GPtrArray *words, const char *name, const char *value)
{
    g_ptr_array_add(words, g_strconcat("--", name, "=", value, NULL));
}

GStrv words_copy(const GPtrArray *words)
{
    GStrv copy = g_new0(char *, words->len + 1);
    for (unsigned i = 0; i < words->len; i++)
        copy[i] = g_strdup(words->pdata[i]);
    return copy;
}

/* Returns how many words the option has. */
static int hand_out(struct serve_arguments *self, char **word)
{
    const char *rest = text_after(*word, "--") ?: "";
    g_autofree char *name = g_strndup(rest, strcspn(rest, "="));
    const struct setting *row = find_any(name);
    bool config = strcmp(name, "config") == 0;
    bool has_value = config || (row && row->type != SETTING_FLAG);
    int count = has_value && !strchr(rest, '=') && word[1] ? 2 : 1;
    bool own = !row || row->commands & SERVE;
    if (own)
        words_add(self->own, word, count);
    if (config || (!own && find(name, HUB)))
        words_add(self->hub, word, count);
    if (config || (!own && find(name, AGENT)))
        words_add(self->agent, word, count);
    return count;
}

void serve_arguments_split(struct serve_arguments *self, char **argv)
{
    *self = (struct serve_arguments){ words_new("serve"), words_new("hub"), words_new("agent") };
    for (char **word = argv + 1; *word;)
        word += hand_out(self, word);
}

void serve_arguments_clear(struct serve_arguments *self)
{
    g_ptr_array_unref(self->own);
    g_ptr_array_unref(self->hub);
    g_ptr_array_unref(self->agent);
}
