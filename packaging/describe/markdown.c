/* The manual's page of options. One that several commands share is described where it first comes.
 */
#include "describe.h"

#include <string.h>

/* A bar would end the cell, and the other signs are Markdown's for emphasis and HTML. */
static void append_text(GString *out, const char *text, const char *escaped)
{
    for (; *text; text++) {
        if (strchr(escaped, *text))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text);
    }
}

static void write_row(GString *out, const struct flag *flag)
{
    g_string_append(out, "| ");
    if (flag->letter)
        g_string_append_printf(out, "`-%s`, ", flag->letter);
    g_string_append_printf(out, "`--%s%s", flag->name, flag->placeholder ? " " : "");
    append_text(out, flag->placeholder ?: "", "|");
    g_string_append(out, "` | ");
    append_text(out, flag->help, "|*<~");
    if (flag->fallback)
        g_string_append_printf(out, " (`%s`)", flag->fallback);
    if (flag->range)
        g_string_append_printf(out, "; %s", flag->range);
    if (flag->variable)
        g_string_append_printf(out, "; also `$%s`", flag->variable);
    g_string_append(out, " |\n");
}

/* described has, for each row that is written, the command under which it stands. */
static void write_page(GString *out, const struct page *page, GHashTable *described)
{
    g_autoptr(GString) rows = g_string_new(NULL);
    g_autoptr(GString) shared = g_string_new(NULL);
    ARRAY_FOREACH (flag, flag, page->flags) {
        g_autoptr(GString) row = g_string_new(NULL);
        write_row(row, flag);
        const char *command = g_hash_table_lookup(described, row->str);
        g_autofree char *anchor = g_strdelimit(g_strdup(command ?: ""), " ", '-');
        if (command) {
            g_string_append_printf(shared, " [`--%s`](#%s)", flag->name, anchor);
            continue;
        }
        g_string_append(rows, row->str);
        g_hash_table_insert(described, g_strdup(row->str), (char *)page->command);
    }
    g_string_append_printf(out, "\n## %s\n", page->command);
    if (rows->len)
        g_string_append_printf(out, "\n| Option | Meaning |\n| --- | --- |\n%s", rows->str);
    if (shared->len)
        g_string_append_printf(out, "\nAs above:%s\n", shared->str);
}

/* serve's own options are few, and the hub's and the agent's would fill its section. */
static void write_serve(GString *out, const struct page *page, GHashTable *described)
{
    g_autoptr(GArray) flags = flags_of_command(COMMAND_SERVE);
    write_page(out, &(struct page){ page->command, .flags = flags }, described);
    g_string_append(out, "\nIt also takes the options of [hub](#hub), and those of [agent](#agent) "
                         "that make sense beside a hub.\n");
}

char *markdown_options(const GArray *commands, const GArray *bench)
{
    GString *out = g_string_new(NULL);
    g_autoptr(GHashTable) described = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    ARRAY_FOREACH (page, page, commands)
        if (g_str_equal(page->command, "serve"))
            write_serve(out, page, described);
        else if (!g_str_equal(page->command, "bench"))
            write_page(out, page, described);
    ARRAY_FOREACH (page, page, bench)
        write_page(out, page, described);
    return g_string_free(out, FALSE);
}
