#include "util/text.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define REPLACEMENT 0xFFFD

static bool reorders_text(gunichar c)
{
    return (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

char *text_clean(const char *bytes, size_t limit)
{
    if (!bytes)
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(bytes, (gssize)strnlen(bytes, limit + 4));
    g_autoptr(GString) clean = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar c = g_utf8_get_char(at);
        if (c == '\t' || c == '\n' || c == '\r')
            c = ' ';
        else if (g_unichar_iscntrl(c) || reorders_text(c))
            c = REPLACEMENT;
        if (clean->len + (size_t)g_unichar_to_utf8(c, NULL) > limit)
            break;
        g_string_append_unichar(clean, c);
    }
    return g_strdup(clean->str);
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_last_component(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

int text_index_in(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (g_ascii_strcasecmp(words[i], word) == 0)
            return i;
    return -1;
}
