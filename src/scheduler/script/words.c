#include "scheduler/script/words.h"

#include <string.h>

#include "util/text.h"

void word_clear(void *word)
{
    g_clear_pointer(&((struct word *)word)->text, g_free);
}

bool word_read(const char *text, size_t *at, const char *stops, bool by_shell, struct word *word)
{
    GString *read = g_string_new(NULL);
    const char *start = text + *at, *c = start, *quotes = by_shell ? "\"'`" : "\"'";
    char quote = '\0';
    unsigned depth = 0;
    for (; *c && *c != '\n' && !text_after(c, "\\\n"); c++) {
        if (by_shell && !quote && *c == '(' && (depth > 0 || (c > start && c[-1] == '$')))
            depth++;
        if (!quote && depth == 0 && (strchr(BLANKS, *c) || strchr(stops, *c)))
            break;
        depth -= !quote && depth > 0 && *c == ')';
        if (*c == '\\' && c[1])
            g_string_append_c(read, *++c);
        else if (*c == quote)
            quote = '\0';
        else if (!quote && strchr(quotes, *c))
            quote = *c;
        else
            g_string_append_c(read, *c);
    }
    *word = (struct word){ g_string_free(read, FALSE), *at, c - text };
    *at = word->end;
    return c > start && !quote && depth == 0;
}

const char *line_after(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

void blank(char *from, const char *to)
{
    for (; from < to; from++)
        *from = *from == '\n' ? '\n' : ' ';
}
