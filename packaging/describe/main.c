/* describe TEMPLATES OUTPUT JOBGAUGE */
#include "describe.h"

#include "util/error.h"

static const char *templates, *output;

static bool save(const char *name, const char *text, GError **error)
{
    g_autofree char *path = g_build_filename(output, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0755);
    return g_file_set_contents(path, text, -1, error);
}

static char *replace(const char *text, const char *mark, const char *value)
{
    g_auto(GStrv) parts = g_strsplit(text, mark, 0);
    return g_strjoinv(value, parts);
}

/* Saves the template of this name, with body, which is taken, in place of its mark. */
static bool fill(const char *name, char *body, GError **error)
{
    g_autofree char *taken = body, *template = NULL, *base = g_path_get_basename(name);
    g_autofree char *path = g_strdup_printf("%s/%s.in", templates, base);
    if (!g_file_get_contents(path, &template, NULL, error))
        return false;
    g_autofree char *dated = replace(template, "@VERSION@", JOBGAUGE_VERSION);
    g_autofree char *text = replace(dated, "#@GENERATED@\n", taken);
    return save(name, text, error);
}

static bool save_command_pages(const GArray *commands, GError **error)
{
    ARRAY_FOREACH (page, page, commands) {
        g_autofree char *name = g_strdup_printf("man/man1/jobgauge-%s.1", page->command);
        g_autofree char *text = man_command(page);
        if (!g_str_equal(page->command, "bench") && !save(name, text, error))
            return false;
    }
    return true;
}

static bool describe(const char *program, GError **error)
{
    g_autoptr(GArray) commands = pages_of_commands(program, error);
    if (!commands)
        return false;
    g_autoptr(GArray) bench = pages_of_bench();
    if (bench && !(fill("jobgauge-bench.1", man_subcommands(bench), error) &&
                   fill("settings.md", markdown_options(commands, bench), error)))
        return false;
    return save_command_pages(commands, error) &&
           fill("man/man1/jobgauge.1", man_command_list(commands), error) &&
           fill("man/man5/jobgauge.conf.5", g_strdup(""), error) &&
           fill("jobgauge.conf", conf_settings(), error) &&
           fill("completion.bash", completion_table(commands, bench), error);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return EXIT_USAGE;
    templates = argv[1];
    output = argv[2];
    g_autoptr(GError) error = NULL;
    return describe(argv[3], &error) ? 0 : error_report(error);
}
