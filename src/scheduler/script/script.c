#include "scheduler/script/script.h"

#include <string.h>

#include "scheduler/script/words.h"
#include "util/text.h"

unsigned script_line_at(const struct script *script, size_t place)
{
    unsigned line = 1;
    for (size_t i = 0; i < place; i++)
        line += script->text[i] == '\n';
    return line;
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

struct script_option *script_find(const struct script *script, const char *name)
{
    for (unsigned i = script->options->len; i-- > 0;) {
        struct script_option *option = SCRIPT_OPTION(script, i);
        if (!option->of_step && !option->removed && strcmp(option->name, name) == 0)
            return option;
    }
    return NULL;
}

const char *script_value(const struct script *script, const char *name)
{
    const struct script_option *option = script_find(script, name);
    return option ? option->new_value ?: option->value : NULL;
}

void script_remove(struct script *script, const char *name)
{
    for (unsigned i = 0; i < script->options->len; i++) {
        struct script_option *option = SCRIPT_OPTION(script, i);
        option->removed |= !option->of_step && strcmp(option->name, name) == 0;
    }
}

void script_change(struct script_option *option, const char *value)
{
    char *copy = value && strcmp(value, option->value) != 0 ? g_strdup(value) : NULL;
    option->removed = !value || !*value;
    g_free(option->new_value);
    option->new_value = copy;
}

/* Values are made of the user's own words and our numbers, so any quote character in one was
 * literal in the user's script too. */
static void append_value(GString *out, const char *value, bool quoted)
{
    quoted |= strpbrk(value, BLANKS "#[]()'\"\\") != NULL;
    const char *quote = !quoted ? "" : strchr(value, '"') ? "'" : "\"";
    g_string_append_printf(out, "%s%s%s", quote, value, quote);
}

static const char *line_ending(const struct script *script)
{
    const char *end = strchr(script->text, '\n');
    return end && end > script->text && end[-1] == '\r' ? "\r\n" : "\n";
}

void script_add(struct script *script, const char *name, const char *value)
{
    g_string_append_printf(script->added, "%s %s%c", script->syntax->prefix, name,
                           g_str_has_prefix(name, "--") ? '=' : ' ');
    append_value(script->added, value, false);
    g_string_append(script->added, line_ending(script));
}

void script_set(struct script *script, const char *name, const char *value)
{
    struct script_option *last = script_find(script, name);
    script_remove(script, name);
    if (last)
        script_change(last, value);
    else if (*value)
        script_add(script, name, value);
}

/* Copies text up to a place, and leaves *from there. */
static void copy_to(const struct script *script, size_t *from, size_t to, GString *out)
{
    if (to > *from)
        g_string_append_len(out, script->text + *from, (gssize)(to - *from));
    *from = MAX(*from, to);
}

static size_t without_last_blanks(const GString *text, size_t length)
{
    while (length > 0 && strchr(" \t", text->str[length - 1]))
        length--;
    return length;
}

/* Leaves out a word with the blanks before it, and then its line if only the prefix is left. */
static void leave_out(const struct script *script, size_t *from, size_t start, size_t end,
                      GString *out)
{
    copy_to(script, from, start, out);
    size_t kept = without_last_blanks(out, out->len);
    /* At the start of a continued line it is the blanks after it that go. */
    bool leads = kept > 0 && out->str[kept - 1] == '\n';
    g_string_truncate(out, leads ? out->len : kept);
    *from = end + (leads ? strspn(script->text + end, " \t") : 0);
    size_t prefix = strlen(script->syntax->prefix);
    const char *rest = script->text + end + strspn(script->text + end, BLANKS);
    if (strchr("#\n", *rest) && out->len >= prefix &&
        strcmp(out->str + out->len - prefix, script->syntax->prefix) == 0) {
        g_string_truncate(out, without_last_blanks(out, out->len - prefix));
        *from = line_after(rest) - script->text;
    }
}

static void write_option(const struct script *script, const struct script_option *option,
                         size_t *from, GString *out)
{
    if (option->replacement) {
        copy_to(script, from, option->start, out);
        g_string_append(out, option->replacement);
        *from = option->end;
    } else if (option->removed) {
        /* In "-Hc8", the flags before the option's own letter stay. */
        size_t flags = option->short_flags ? option->short_flags + 1 : 0;
        leave_out(script, from, option->start + flags, option->name_end, out);
        if (option->value_start > option->start)
            leave_out(script, from, option->value_start, option->end, out);
    } else if (option->new_value) {
        copy_to(script, from, option->value_start, out);
        g_string_append(out, option->lead);
        append_value(out, option->new_value, strchr("\"'", script->text[option->end - 1]));
        *from = option->end;
    }
}

void script_write(const struct script *script, GString *out)
{
    size_t from = 0;
    unsigned i = 0;
    for (; i < script->options->len && SCRIPT_OPTION(script, i)->start < script->body; i++)
        write_option(script, SCRIPT_OPTION(script, i), &from, out);
    copy_to(script, &from, script->header_end, out);
    bool line_is_open =
        out->len > 0 && out->str[out->len - 1] != '\n' && strcmp(out->str, BYTE_ORDER_MARK) != 0;
    if (script->added->len > 0 && line_is_open)
        g_string_append(out, line_ending(script));
    g_string_append(out, script->added->str);
    for (; i < script->options->len; i++)
        write_option(script, SCRIPT_OPTION(script, i), &from, out);
    copy_to(script, &from, strlen(script->text), out);
}

static GStrv split(const char *list, char separator)
{
    return g_strsplit(list ?: "", (char[]){ separator, '\0' }, -1);
}

/* Schedulers take these names in any letter case. */
static const char *item_value(const char *item, const char *prefix)
{
    item += strspn(item, " ");
    return g_ascii_strncasecmp(item, prefix, strlen(prefix)) == 0 ? item + strlen(prefix) : NULL;
}

char *script_list_find(const char *list, char separator, const char *prefix)
{
    g_auto(GStrv) items = split(list, separator);
    for (char **item = items; *item; item++)
        if (item_value(*item, prefix))
            return g_strdup(item_value(*item, prefix));
    return NULL;
}

char *script_list_set(const char *list, char separator, const char *prefix, const char *value)
{
    g_auto(GStrv) items = split(list, separator);
    GString *result = g_string_new(NULL);
    for (char **item = items; *item || value; item += *item != NULL) {
        bool replaced = !*item || item_value(*item, prefix);
        if (replaced && !value)
            continue;
        if (result->len > 0)
            g_string_append_c(result, separator);
        g_string_append(result, replaced ? prefix : *item);
        if (replaced)
            g_string_append(result, g_steal_pointer(&value));
    }
    return g_string_free(result, FALSE);
}

char *script_list_drop(const char *list, char separator, const char *prefix)
{
    return script_list_set(list, separator, prefix, NULL);
}
