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

bool script_take_option(struct script *script, const struct word *word, const struct word *next,
                        bool of_step)
{
    const char *name = NULL;
    bool takes_next = false;
    size_t lead =
        script->syntax->read_option(word->text, next ? next->text : NULL, &name, &takes_next);
    const struct word *last = takes_next && next ? next : word;
    if (!name)
        return last != word;
    bool clustered = name[1] == '-' && word->text[1] != '-' && script->text[word->start] == '-';
    const struct script_option option = {
        .name = name,
        .value = g_strdup(last != word ? last->text : word->text + lead),
        .start = word->start,
        .end = last->end,
        .value_start = last->start,
        .lead = g_strndup(word->text, last != word ? 0 : lead),
        .name_end = word->end,
        .short_flags = clustered ? lead - 2 : 0,
        .of_step = of_step,
    };
    g_array_append_val(script->options, option);
    return last != word;
}

const char *line_after(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

const char *script_directive(const struct script_syntax *syntax, const char *line)
{
    const char *rest =
        text_after(line + (syntax->may_indent ? strspn(line, " \t") : 0), syntax->prefix);
    return rest && (*rest == '-' || strchr(BLANKS, *rest)) ? rest : NULL;
}
