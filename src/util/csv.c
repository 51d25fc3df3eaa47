#include "util/csv.h"

#include <string.h>

#include "util/number.h"

/* Some spreadsheets trim a cell before they look at it. */
static bool is_formula(const char *text)
{
    char first = text[strspn(text, " \n")];
    return first && strchr("=+-@\t\r", first);
}

void csv_append_text(GString *out, const char *text)
{
    if (!text || !*text)
        return;
    /* Semicolons and tabs are separators too, depending on the reader's settings. */
    bool quoted = strpbrk(text, ",;\"\t\r\n") || *text == ' ' || g_str_has_suffix(text, " ");
    if (quoted)
        g_string_append_c(out, '"');
    if (is_formula(text))
        g_string_append_c(out, '\'');
    for (; *text; text++) {
        if (*text == '"')
            g_string_append_c(out, '"');
        g_string_append_c(out, *text);
    }
    if (quoted)
        g_string_append_c(out, '"');
}

void csv_append_number(GString *out, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    if (known(value))
        g_string_append(out, g_ascii_formatd(text, sizeof text, "%.15g", value));
}
