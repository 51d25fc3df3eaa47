#include "scheduler/script/script.h"

#include <string.h>

#include "scheduler/script/words.h"
#include "util/error.h"
#include "util/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void option_clear(void *data)
{
    struct script_option *option = data;
    g_free(option->value);
    g_free(option->lead);
    g_free(option->new_value);
}

unsigned script_line_at(const struct script *script, size_t place)
{
    unsigned line = 1;
    for (size_t i = 0; i < place; i++)
        line += script->text[i] == '\n';
    return line;
}

static bool read_directive(const struct script *script, size_t at, GArray *words, GError **error)
{
    while (at += strspn(script->text + at, BLANKS), !strchr("#\n", script->text[at])) {
        struct word word;
        bool whole = word_read(script->text, &at, "#", false, &word);
        g_array_append_val(words, word);
        if (!whole)
            return fail_with(error, "line %u has a quote that is not closed, or ends with \\",
                             script_line_at(script, at));
    }
    return true;
}

bool script_read(struct script *script, const struct script_syntax *syntax, const char *text,
                 GError **error)
{
    const char *first = text_after(text, BYTE_ORDER_MARK) ?: text, *body = first;
    while (*body && strchr("#\n", body[strspn(body, BLANKS)]))
        body = line_after(body);
    *script = (struct script){
        .syntax = syntax,
        .text = text,
        .options = g_array_new(FALSE, FALSE, sizeof(struct script_option)),
        .header_end = (g_str_has_prefix(first, "#!") ? line_after(first) : first) - text,
        .body = body - text,
        .added = g_string_new(NULL),
    };
    g_array_set_clear_func(script->options, option_clear);
    g_autoptr(GArray) words = g_array_new(FALSE, FALSE, sizeof(struct word));
    g_array_set_clear_func(words, word_clear);
    for (const char *line = first; *line && (line < body || syntax->reads_whole_script);
         line = line_after(line)) {
        const char *options = script_directive(syntax, line);
        if (!options)
            continue;
        script->has_directives = true;
        if (line < body)
            script->header_end = line_after(line) - text;
        if (!read_directive(script, options - text, words, error))
            return false;
    }
    for (unsigned i = 0; i < words->len; i++) {
        const struct word *word = &g_array_index(words, struct word, i);
        script->has_separator |= *word->text != '-';
        i += script_take_option(script, word, i + 1 < words->len ? word + 1 : NULL, false);
    }
    return script_read_commands(script, error);
}

void script_clear(struct script *script)
{
    g_clear_pointer(&script->options, g_array_unref);
    g_clear_pointer(&script->commands, g_free);
    if (script->added)
        g_string_free(g_steal_pointer(&script->added), TRUE);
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
