#include "describe.h"

#include "bench/commands/commands.h"
#include "util/child.h"
#include "util/error.h"

static GArray *array_of(unsigned size)
{
    return g_array_new(FALSE, TRUE, size);
}

static char *range_of(const struct setting *row)
{
    if (row->minimum && row->maximum)
        return g_strconcat(row->minimum, " to ", row->maximum, NULL);
    const char *bound = row->minimum ?: row->maximum;
    return bound ? g_strconcat(row->minimum ? "at least " : "at most ", bound, NULL) : NULL;
}

static void add_flag(GArray *flags, const struct command_help *help, const struct setting *row)
{
    struct flag flag = { row->name,
                         row->help,
                         .letter = row->letter ? g_strndup(&row->letter, 1) : NULL,
                         .placeholder = row->placeholder,
                         .fallback = row->fallback,
                         .variable = row->variable,
                         .range = range_of(row),
                         .common = command_help_is_common(help, row->name) };
    g_array_append_val(flags, flag);
}

GArray *flags_of_command(enum command command)
{
    static const struct flag config = { "config", "Read settings from this file alone",
                                        .placeholder = "FILE", .variable = "JOBGAUGE_CONFIG" };
    GArray *flags = array_of(sizeof(struct flag));
    const struct command_help *help = &options_schema.commands[command].help;
    SETTINGS_FOREACH (&options_schema, row)
        if (setting_is_of(row, command))
            add_flag(flags, help, row);
    return g_array_append_val(flags, config);
}

static GString *help_of(const char *program, const char *command, GError **error)
{
    const char *argv[] = { program, command, "--help", NULL };
    const char *variables[] = { "LC_ALL=C", NULL };
    return child_run(&(struct child_command){ argv, variables, .deadline = 600 }, error);
}

/* The lines of a --help that match, each as the list of the pattern's groups. help is NULL after a
 * failure. */
static GPtrArray *help_lines(const GString *help, const char *pattern, GError **error)
{
    if (!help)
        return NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    for (g_regex_match(regex, help->str, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL))
        g_ptr_array_add(lines, g_match_info_fetch_all(match));
    if (lines->len)
        return g_steal_pointer(&lines);
    fail_with(error, "no line is like %s in: %s", pattern, help->str);
    return NULL;
}

/* The common ones are those that the heading of the others follows. */
static GArray *flags_in_help(const GString *help, GError **error)
{
    g_autoptr(GPtrArray) lines =
        help_lines(help,
                   "^  (?:-(\\w), )?--(?!help )([\\w-]+)(?:=(\\S+))? +(.+)$"
                   "(?=((?s:.*)^Other options:)?)",
                   error);
    if (!lines)
        return NULL;
    GArray *flags = array_of(sizeof(struct flag));
    for (unsigned i = 0; i < lines->len; i++) {
        char **part = lines->pdata[i];
        struct flag flag = { part[2], part[4], .letter = *part[1] ? part[1] : NULL,
                             .placeholder = *part[3] ? part[3] : NULL,
                             .common = part[5] && *part[5] };
        g_array_append_val(flags, flag);
    }
    return flags;
}

GArray *pages_of_commands(const char *program, GError **error)
{
    g_autoptr(GArray) pages = array_of(sizeof(struct page));
    for (enum command command = 0; command < COMMAND_COUNT; command++) {
        const struct command_help *row = &options_schema.commands[command].help;
        /* Only serve itself knows which of the hub's and the agent's options it takes. */
        g_autoptr(GString) help =
            command == COMMAND_SERVE ? help_of(program, row->name, error) : NULL;
        struct page page = { row->name, row->operands, row->summary,
                             command == COMMAND_SERVE ? flags_in_help(help, error)
                                                      : flags_of_command(command),
                             command_help_examples(row) };
        if (!page.flags)
            return NULL;
        g_array_append_val(pages, page);
    }
    return g_steal_pointer(&pages);
}

GArray *pages_of_bench(void)
{
#ifdef WITH_BENCH
    static const struct bench_command *const commands[] = { BENCH_COMMANDS };
    GArray *pages = array_of(sizeof(struct page));
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        const struct command_help *help = &commands[i]->help;
        struct page page = { help->name, help->operands, help->summary,
                             array_of(sizeof(struct flag)), command_help_examples(help) };
        for (const struct setting *row = commands[i]->rows; row->name; row++)
            if (*row->name)
                add_flag(page.flags, help, row);
        g_array_append_val(pages, page);
    }
    return pages;
#else
    return NULL;
#endif
}
