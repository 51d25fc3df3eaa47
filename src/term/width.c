#include "term/width.h"

#include <glib.h>

static int width_of_first(const char *text)
{
    gunichar c = g_utf8_get_char(text);
    return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

int width_of(const char *text)
{
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += width_of_first(text);
    return width;
}

size_t width_prefix(const char *text, int columns)
{
    const char *at = text;
    while (*at && (columns -= width_of_first(at)) >= 0)
        at = g_utf8_next_char(at);
    return (size_t)(at - text);
}
