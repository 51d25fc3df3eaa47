#include "settings/command_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/error.h"
#include "util/suggestion.h"

/* The column at which an option's description starts, unless the option is longer. */
#define DESCRIPTION_COLUMN 32

struct command {
    const struct command_help *help;
    const GOptionEntry *entries;
};

GStrv command_help_examples(const struct command_help *help)
{
    GStrv lines = help->examples ? g_strsplit(help->examples, "\n", -1) : g_new0(char *, 1);
    for (char **line = lines; *line; line++) {
        g_autofree char *words = *line;
        *line = g_strchomp(g_strdup_printf("jobgauge %s %s", help->name, words));
    }
    return lines;
}

bool command_help_is_common(const struct command_help *help, const char *option)
{
    g_auto(GStrv) names = g_strsplit(help->common ?: "", " ", -1);
    return g_strv_contains((const char *const *)names, option);
}

static void print_option(const GOptionEntry *entry)
{
    g_autoptr(GString) line = g_string_new("  ");
    if (entry->short_name)
        g_string_append_printf(line, "-%c, ", entry->short_name);
    g_string_append_printf(line, "--%s%s%s", entry->long_name, entry->arg_description ? "=" : "",
                           entry->arg_description ?: "");
    printf("%-*s  %s\n", DESCRIPTION_COLUMN - 2, line->str, entry->description);
}

static void print_options(const struct command *command, const char *title, bool common)
{
    printf("\n%s:\n", title);
    /* The entry for the operands has an empty name. */
    for (const GOptionEntry *entry = command->entries; entry->long_name; entry++)
        if (*entry->long_name && command_help_is_common(command->help, entry->long_name) == common)
            print_option(entry);
}

static gboolean print_help_and_exit(const char *name, const char *value, void *data,
                                    GError **error);

static const GOptionEntry help_entries[] = {
    { "help", 'h', G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, print_help_and_exit,
      "Show this text", NULL },
    /* GOption's other spellings, which our help does not list. */
    { "help-all", '?', G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, print_help_and_exit, NULL,
      NULL },
    { NULL },
};

static gboolean print_help_and_exit(const char *name G_GNUC_UNUSED, const char *value G_GNUC_UNUSED,
                                    void *data, GError **error G_GNUC_UNUSED)
{
    const struct command *command = data;
    const struct command_help *help = command->help;
    printf("Usage: jobgauge %s [OPTION...]%s%s\n\n%s.\n", help->name, help->operands ? " " : "",
           help->operands ?: "", help->summary);
    g_auto(GStrv) examples = command_help_examples(help);
    for (char **example = examples; *example; example++)
        printf("%s    %s\n", example == examples ? "\n" : "", *example);
    if (help->common)
        print_options(command, "Common options", true);
    print_options(command, help->common ? "Other options" : "Options", false);
    print_option(help_entries);
    exit(0);
}

/* GOption names the unknown option only in its message, which ends with it. */
static char *suggest(const GOptionEntry *entries, const GError *cause)
{
    const char *option =
        cause->code == G_OPTION_ERROR_UNKNOWN_OPTION ? strstr(cause->message, " -") : NULL;
    option = option ? option + strspn(option, " -") : "";
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    struct suggestion suggestion = { .typed = name };
    for (const GOptionEntry *entry = entries; strlen(name) > 1 && entry->long_name; entry++)
        suggestion_offer(&suggestion, entry->long_name);
    return suggestion_text(&suggestion, "--");
}

bool command_line_parse(const struct command_help *help, const GOptionEntry *entries, GStrv *words,
                        GError **error)
{
    g_autofree char *program = g_strconcat("jobgauge ", help->name, NULL);
    g_set_prgname(program);
    struct command command = { help, entries };
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, &command, NULL);
    g_option_group_add_entries(group, entries);
    g_option_group_add_entries(group, help_entries);
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_main_group(context, group);
    g_option_context_set_help_enabled(context, FALSE);
    /* After the first word of a command to run, options are that command's own. */
    g_option_context_set_strict_posix(context, help->operands && *help->operands == '-');

    g_autoptr(GError) cause = NULL;
    if (g_option_context_parse_strv(context, words, &cause))
        return true;
    g_autofree char *hint = suggest(entries, cause);
    return fail_as(error, ERROR_USAGE, "%s%s; see %s --help", cause->message, hint, program);
}

bool command_line_refuse(const struct command_help *help, const char *operand, GError **error)
{
    return fail_as(error, ERROR_USAGE, "unexpected argument \"%s\"; see jobgauge %s --help",
                   operand, help->name);
}
