/* The settings of the two services, each as a comment and a line to uncomment. */
#include "describe.h"

enum { AGENT = 1 << COMMAND_AGENT, HUB = 1 << COMMAND_HUB };

/* Whether it can stand above the sections: several commands take it, and mean the same by it. */
static bool is_common(const struct setting *setting)
{
    SETTINGS_FOREACH (&options_schema, row)
        if (row != setting && !row->typed_only && g_str_equal(row->name, setting->name))
            return false;
    return __builtin_popcount(setting->commands) > 1;
}

static void write_section(GString *out, unsigned commands, bool common)
{
    SETTINGS_FOREACH (&options_schema, row) {
        if (!(row->commands & commands) || is_common(row) != common)
            continue;
        g_string_append_printf(out, "\n# %s\n#%s = ", row->help, row->name);
        if (row->fallback || row->type == SETTING_FLAG)
            g_string_append_printf(out, "%s\n", row->fallback ?: "false");
        else
            g_string_append_printf(out, "<%s>\n", row->placeholder);
    }
}

char *conf_settings(void)
{
    GString *out = g_string_new(NULL);
    write_section(out, AGENT | HUB, true);
    g_string_append(out, "\n\n[agent]\n");
    write_section(out, AGENT, false);
    g_string_append(out, "\n\n[hub]\n");
    write_section(out, HUB, false);
    return g_string_free(out, FALSE);
}
