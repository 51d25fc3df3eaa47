#include "scheduler/script.h"

#include <string.h>

#include "util/error.h"
#include "util/text.h"

#define BLANKS " \t\r\v\f"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct word {
    char *text; /* without its quotes */
    size_t start, end;
    unsigned line;
};

static void word_clear(void *word)
{
    g_free(((struct word *)word)->text);
}

static GArray *words_new(void)
{
    GArray *words = g_array_new(FALSE, FALSE, sizeof(struct word));
    g_array_set_clear_func(words, word_clear);
    return words;
}

/* Reads the word at *at, which ends at a blank or at one of the stops. False for an open quote. */
static bool read_word(const char *text, const char **at, const char *stops, unsigned line,
                      GArray *words)
{
    GString *word = g_string_new(NULL);
    const char *c = *at;
    char quote = '\0';
    for (; *c && *c != '\n' && (quote || !(strchr(BLANKS, *c) || strchr(stops, *c))); c++) {
        if (*c == '\\' && c[1] == '\n')
            break;
        if (*c == '\\' && c[1])
            g_string_append_c(word, *++c);
        else if (*c == quote)
            quote = '\0';
        else if (!quote && (*c == '"' || *c == '\''))
            quote = *c;
        else
            g_string_append_c(word, *c);
    }
    struct word read = { g_string_free(word, FALSE), *at - text, c - text, line };
    g_array_append_val(words, read);
    bool moved = c > *at;
    *at = c;
    return moved && !quote;
}

/* Takes the option that begins with this word, and returns how many words it has. */
static unsigned take_option(struct script *script, const struct word *word, bool has_next)
{
    const char *name = NULL;
    bool takes_next = false;
    size_t lead =
        script->syntax->read_option(word->text, has_next ? word[1].text : NULL, &name, &takes_next);
    takes_next &= has_next;
    bool clustered =
        name && name[1] == '-' && word->text[1] != '-' && script->text[word->start] == '-';
    const struct word *last = word + takes_next;
    if (name) {
        struct script_option option = { .name = name,
                                        .value =
                                            g_strdup(takes_next ? last->text : word->text + lead),
                                        .line = word->line,
                                        .start = word->start,
                                        .end = last->end,
                                        .value_start = last->start,
                                        .lead = g_strndup(word->text, takes_next ? 0 : lead),
                                        .name_end = word->end,
                                        .short_flags = clustered ? lead - 2 : 0 };
        g_array_append_val(script->options, option);
    }
    return 1 + takes_next;
}

static void option_clear(void *data)
{
    struct script_option *option = data;
    g_free(option->value);
    g_free(option->lead);
    g_free(option->new_value);
}

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + (*end != '\0');
}

bool script_read(struct script *script, const struct script_syntax *syntax, const char *text,
                 GError **error)
{
    const char *line = text_after(text, BYTE_ORDER_MARK) ?: text;
    *script = (struct script){
        .syntax = syntax,
        .text = text,
        .options = g_array_new(FALSE, FALSE, sizeof(struct script_option)),
        .header_end = (g_str_has_prefix(line, "#!") ? next_line(line) : line) - text,
        .added = g_string_new(NULL),
    };
    g_array_set_clear_func(script->options, option_clear);
    g_autoptr(GArray) words = words_new();
    unsigned number = 1;
    /* A scheduler reads up to the first command. */
    for (; *line && strchr("#\n", line[strspn(line, BLANKS)]); line = next_line(line), number++) {
        const char *at = text_after(line, syntax->prefix);
        if (!at || !(*at == '-' || strchr(BLANKS, *at)))
            continue;
        script->header_end = next_line(line) - text;
        while (at += strspn(at, BLANKS), !strchr("#\n", *at))
            if (!read_word(text, &at, "#", number, words))
                return fail_with(error, "line %u has a quote that is not closed, or ends with \\",
                                 number);
    }
    script->body = line - text;
    script->body_line = number;
    for (unsigned i = 0; i < words->len;) {
        const struct word *word = &g_array_index(words, struct word, i);
        script->has_separator |= *word->text != '-';
        i += take_option(script, word, i + 1 < words->len);
    }
    return true;
}

void script_clear(struct script *script)
{
    g_clear_pointer(&script->options, g_array_unref);
    if (script->added)
        g_string_free(g_steal_pointer(&script->added), TRUE);
}

/* The launcher's own options end at the first word that is neither an option nor its value. */
static const char *read_launch(struct script *script, const char *at, unsigned line)
{
    g_autoptr(GArray) words = words_new();
    for (;;) {
        at += strspn(at, BLANKS);
        if (text_after(at, "\\\n")) {
            at += 2;
        } else if (strchr("#\n", *at)) {
            break;
        } else if (!read_word(script->text, &at, ";&|<>()`", line, words)) {
            g_array_set_size(words, words->len - 1);
            break;
        }
    }
    for (unsigned i = 0; i < words->len && *g_array_index(words, struct word, i).text == '-';)
        i += take_option(script, &g_array_index(words, struct word, i), i + 1 < words->len);
    return at;
}

unsigned script_read_launches(struct script *script, const char *command)
{
    unsigned first = script->options->len, line = script->body_line;
    /* It counts as a command at a line's start, or after a word or sign that a command follows. */
    static const char *const leaders[] = { "time", "exec", "do", "then", "else",
                                           "if",   "!",    "{",  NULL };
    bool may_start = true;
    for (const char *at = script->text + script->body; *at;) {
        size_t length = strcspn(at, BLANKS "\n;&|(`");
        g_autofree char *word = g_strndup(at, length);
        if (length == 0) {
            may_start |= !strchr(BLANKS, *at);
            line += *at++ == '\n';
        } else if (*word == '#') {
            at = strchrnul(at, '\n');
        } else if (may_start && strcmp(text_last_component(word), command) == 0) {
            at = read_launch(script, at + length, line);
        } else {
            may_start &= g_strv_contains(leaders, word) || strchr(word, '=');
            at += length;
        }
    }
    return first;
}

struct script_option *script_find(const struct script *script, const char *name)
{
    for (unsigned i = script->options->len; i-- > 0;) {
        struct script_option *option = SCRIPT_OPTION(script, i);
        if (option->start < script->body && !option->removed && strcmp(option->name, name) == 0)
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
        option->removed |= option->start < script->body && strcmp(option->name, name) == 0;
    }
}

void script_change(struct script_option *option, const char *value)
{
    char *copy = value && strcmp(value, option->value) != 0 ? g_strdup(value) : NULL;
    option->removed = !value || !*value;
    g_free(option->new_value);
    option->new_value = copy;
}

/* Values are the user's own words and our numbers, so a quote among them was one for the user too.
 */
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

/* Leaves out a word with the blanks before it, and then its line if only the prefix is left. */
static void leave_out(const struct script *script, size_t *from, size_t start, size_t end,
                      GString *out)
{
    copy_to(script, from, start, out);
    size_t kept = out->len;
    while (kept > 0 && strchr(" \t", out->str[kept - 1]))
        kept--;
    /* At the start of a continued line it is the blanks after it that go. */
    bool leads = kept > 0 && out->str[kept - 1] == '\n';
    g_string_truncate(out, leads ? out->len : kept);
    *from = end + (leads ? strspn(script->text + end, " \t") : 0);
    size_t prefix = strlen(script->syntax->prefix);
    const char *rest = script->text + end + strspn(script->text + end, BLANKS);
    if (start < script->body && strchr("#\n", *rest) && out->len >= prefix &&
        strcmp(out->str + out->len - prefix, script->syntax->prefix) == 0) {
        g_string_truncate(out, out->len - prefix);
        *from = next_line(rest) - script->text;
    }
}

static void write_option(const struct script *script, const struct script_option *option,
                         size_t *from, GString *out)
{
    if (option->removed) {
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
