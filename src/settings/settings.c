#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "settings/value.h"
#include "util/error.h"
#include "util/log.h"
#include "util/number.h"

#define SYSTEM_FILE "/etc/jobgauge/jobgauge.conf"

/* What the command line gave for one setting. */
struct given {
    const struct setting *setting;
    gboolean flag;
    GStrv texts;
    char *help;
};

static void given_clear(void *data)
{
    struct given *given = data;
    g_strfreev(given->texts);
    g_free(given->help);
}

static GArray *settings_of(const struct settings_schema *schema, unsigned command)
{
    GArray *all = g_array_new(FALSE, TRUE, sizeof(struct given));
    g_array_set_clear_func(all, given_clear);
    SETTINGS_FOREACH (schema, setting) {
        if (!(setting->commands & 1U << command))
            continue;
        struct given given = { .setting = setting };
        given.help = setting->fallback
                         ? g_strdup_printf("%s (%s)", setting->help, setting->fallback)
                         : g_strdup(setting->help);
        g_array_append_val(all, given);
    }
    return all;
}

static void add_option(GArray *entries, const char *name, GOptionArg type, void *place,
                       const char *help, const char *placeholder)
{
    const GOptionEntry entry = { name, 0, 0, type, place, help, placeholder };
    g_array_append_val(entries, entry);
}

static bool parse_arguments(const struct command_help *help, char **argv, GArray *all, char **file,
                            GStrv *operands, GError **error)
{
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    /* Values are declared as file names, so that GOption does not convert them from the locale. */
    for (unsigned i = 0; i < all->len; i++) {
        struct given *given = &g_array_index(all, struct given, i);
        const struct setting *setting = given->setting;
        if (setting->type == SETTING_FLAG)
            add_option(entries, setting->name, G_OPTION_ARG_NONE, &given->flag, given->help, NULL);
        else
            add_option(entries, setting->name, G_OPTION_ARG_FILENAME_ARRAY, &given->texts,
                       given->help, setting->placeholder);
    }
    add_option(entries, "config", G_OPTION_ARG_FILENAME, file,
               "Read settings from this file alone (" SYSTEM_FILE ")", "FILE");
    add_option(entries, G_OPTION_REMAINING, G_OPTION_ARG_FILENAME_ARRAY, operands, NULL, NULL);

    g_auto(GStrv) words = g_strdupv(argv);
    if (!command_line_parse(help, (const void *)entries->data, &words, error))
        return false;
    if (*operands && !help->operands)
        return fail_as(error, ERROR_USAGE, "unexpected argument \"%s\"; see jobgauge %s --help",
                       **operands, help->name);
    return true;
}

bool settings_check_arguments(const struct settings_schema *schema, unsigned command, char **argv,
                              GError **error)
{
    g_autoptr(GArray) all = settings_of(schema, command);
    g_autofree char *file = NULL;
    g_auto(GStrv) operands = NULL;
    return parse_arguments(&schema->commands[command].help, argv, all, &file, &operands, error);
}

static bool read_files(const struct settings_schema *schema, unsigned command, const char *named,
                       void *values, GError **error)
{
    if (named && *named)
        return settings_read_file(schema, command, named, values, error);
    g_autofree char *own =
        g_build_filename(g_get_user_config_dir(), "jobgauge/jobgauge.conf", NULL);
    const char *paths[] = { SYSTEM_FILE, own };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (faccessat(AT_FDCWD, paths[i], F_OK, AT_EACCESS) != 0)
            continue;
        if (faccessat(AT_FDCWD, paths[i], R_OK, AT_EACCESS) != 0)
            log_warning("going on without %s: %s", paths[i], g_strerror(errno));
        else if (!settings_read_file(schema, command, paths[i], values, error))
            return false;
    }
    return true;
}

static void assign_default(const struct setting *setting, void *values)
{
    if (setting->fallback)
        setting_assign(setting, setting->fallback, values, NULL);
    else if (setting->type >= SETTING_DURATION)
        G_STRUCT_MEMBER(double, values, setting->offset) = UNKNOWN;
}

static bool assign_given(const struct given *given, void *values, GError **error)
{
    const struct setting *setting = given->setting;
    const char *variable = setting->variable ? g_getenv(setting->variable) : NULL;
    if (variable && *variable && !setting_assign(setting, variable, values, error)) {
        g_prefix_error(error, "%s: ", setting->variable);
        return false;
    }
    if (given->flag)
        return setting_assign(setting, "true", values, error);
    if (!given->texts)
        return true;
    g_autofree char *text = setting->type == SETTING_LIST
                                ? g_strjoinv(",", given->texts)
                                : g_strdup(given->texts[g_strv_length(given->texts) - 1]);
    if (!*text && setting->never_empty)
        return fail_as(error, ERROR_USAGE, "--%s: it is empty, which would select all",
                       setting->name);
    if (setting_assign(setting, text, values, error))
        return true;
    g_prefix_error(error, "--%s: ", setting->name);
    return false;
}

bool settings_load(const struct settings_schema *schema, unsigned command, char **argv,
                   void *values, GStrv *operands, GError **error)
{
    g_autoptr(GArray) all = settings_of(schema, command);
    g_autofree char *file = NULL;
    if (!parse_arguments(&schema->commands[command].help, argv, all, &file, operands, error))
        return false;
    if (!*operands)
        *operands = g_new0(char *, 1);
    for (unsigned i = 0; i < all->len; i++)
        assign_default(g_array_index(all, struct given, i).setting, values);
    if (!read_files(schema, command, file ?: g_getenv("JOBGAUGE_CONFIG"), values, error))
        return false;
    for (unsigned i = 0; i < all->len; i++)
        if (!assign_given(&g_array_index(all, struct given, i), values, error))
            return false;
    return true;
}
