#include "settings/schema.h"

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"
#include "util/units.h"

static bool parse_flag(const char *text, bool *flag, GError **error)
{
    int index = text_index_in(WORDS("false", "true", "no", "yes", "off", "on", "0", "1"), text);
    *flag = index % 2 == 1;
    return index >= 0 || fail_as(error, ERROR_USAGE, "\"%s\" is neither true nor false", text);
}

static bool parse_quantity(enum setting_type type, const char *text, double *value, GError **error)
{
    if (type == SETTING_DURATION)
        return units_parse_duration(text, value, error);
    if (type == SETTING_SIZE)
        return units_parse_size(text, value, error);
    if (type == SETTING_INTEGER || type == SETTING_INTEGERS) {
        g_autofree char *bare = g_strstrip(g_strdup(text));
        gint64 whole = 0;
        bool valid = g_ascii_string_to_signed(bare, 10, G_MININT64, G_MAXINT64, &whole, NULL);
        *value = (double)whole;
        return valid || fail_as(error, ERROR_USAGE, "\"%s\" is not a whole number", text);
    }
    char *end;
    *value = g_ascii_strtod(text, &end);
    if (end == text || *end || !known(*value))
        return fail_as(error, ERROR_USAGE, "\"%s\" is not a number such as 3 or 0.25", text);
    return true;
}

static bool parse_bounded(const struct setting *setting, const char *text, double *value,
                          GError **error)
{
    double bound;
    if (!parse_quantity(setting->type, text, value, error))
        return false;
    if (setting->minimum && parse_quantity(setting->type, setting->minimum, &bound, NULL) &&
        *value < bound)
        return fail_as(error, ERROR_USAGE, "%s is below the minimum of %s", text, setting->minimum);
    if (setting->maximum && parse_quantity(setting->type, setting->maximum, &bound, NULL) &&
        *value > bound)
        return fail_as(error, ERROR_USAGE, "%s is above the maximum of %s", text, setting->maximum);
    return true;
}

static bool parse_integer(const struct setting *setting, const char *text, int *value,
                          GError **error)
{
    g_assert(setting->minimum && setting->maximum);
    double number = 0;
    if (!parse_bounded(setting, text, &number, error))
        return false;
    *value = (int)number;
    return true;
}

static bool add_integers(const struct setting *setting, const char *text, GArray *numbers,
                         GError **error)
{
    /* An empty text would split into no items, and so pass. */
    g_auto(GStrv) items = g_strsplit(*text ? text : ",", ",", 0);
    for (char **item = items; *item; item++) {
        int number;
        if (!parse_integer(setting, *item, &number, error))
            return false;
        unsigned at = numbers->len;
        while (at > 0 && g_array_index(numbers, int, at - 1) >= number)
            at--;
        if (at == numbers->len || g_array_index(numbers, int, at) != number)
            g_array_insert_val(numbers, at, number);
    }
    return true;
}

static char *parse_choice(const struct setting *setting, const char *text, GError **error)
{
    g_auto(GStrv) choices = g_strsplit(setting->placeholder, "|", -1);
    for (char **choice = choices; *choice; choice++)
        if (g_ascii_strcasecmp(*choice, text) == 0)
            return g_strdup(*choice);
    g_autofree char *list = g_strjoinv(", ", choices);
    return fail_null_as(error, ERROR_USAGE, "\"%s\" is not one of %s", text, list);
}

static GStrv parse_list(const char *text)
{
    GStrv items = g_strsplit(text, ",", -1);
    char **kept = items;
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            *kept++ = *item;
        else
            g_free(*item);
    *kept = NULL;
    return items;
}

static void replace_text(char **place, char *text)
{
    g_free(*place);
    *place = text;
}

static bool assign_at(const struct setting *setting, const char *text, void *place, GError **error)
{
    switch (setting->type) {
    case SETTING_FLAG:
        return parse_flag(text, place, error);
    case SETTING_TEXT:
        replace_text(place, *text ? g_strdup(text) : g_strdup(setting->fallback));
        return true;
    case SETTING_CHOICE:
        replace_text(place, parse_choice(setting, text, error));
        return *(char **)place != NULL;
    case SETTING_LIST:
        g_strfreev(*(GStrv *)place);
        *(GStrv *)place = parse_list(text);
        return true;
    case SETTING_VERBATIM:
        replace_text(place, g_strdup(text));
        return true;
    case SETTING_INTEGER:
        return parse_integer(setting, text, place, error);
    case SETTING_INTEGERS:
        return add_integers(setting, text, *(GArray **)place, error);
    default:
        return parse_bounded(setting, text, place, error);
    }
}

static void clear_at(const struct setting *setting, void *place)
{
    enum setting_type type = setting->type;
    if (type == SETTING_TEXT || type == SETTING_CHOICE || type == SETTING_VERBATIM)
        replace_text(place, NULL);
    else if (type == SETTING_LIST || type == SETTING_REPEATED)
        g_strfreev(g_steal_pointer((GStrv *)place));
    else if (type == SETTING_INTEGERS)
        g_clear_pointer((GArray **)place, g_array_unref);
}

bool setting_assign(const struct setting *setting, const char *text, void *values, GError **error)
{
    if (values)
        return assign_at(setting, text, (char *)values + setting->offset, error);
    union {
        double number;
        void *pointer;
    } scratch = { .pointer = NULL };
    bool valid = assign_at(setting, text, &scratch, error);
    clear_at(setting, &scratch);
    return valid;
}

void settings_clear(const struct settings_schema *schema, void *values)
{
    SETTINGS_FOREACH (schema, setting)
        clear_at(setting, (char *)values + setting->offset);
}
