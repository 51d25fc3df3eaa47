/* Reads a job script: the options in its directives, and the text of its commands. */
#include "scheduler/script/script.h"

#include <string.h>

#include "scheduler/script/words.h"
#include "util/error.h"
#include "util/text.h"

static void option_clear(void *data)
{
    struct script_option *option = data;
    g_free(option->value);
    g_free(option->lead);
    g_free(option->new_value);
}

/* What follows the prefix, if the line is a directive for the scheduler; or NULL. */
static const char *script_directive(const struct script_syntax *syntax, const char *line)
{
    const char *rest =
        text_after(line + (syntax->may_indent ? strspn(line, " \t") : 0), syntax->prefix);
    return rest && (*rest == '-' || strchr(BLANKS, *rest)) ? rest : NULL;
}

static void blank_comment(char *line)
{
    char *at = line;
    while (at += strcspn(at, "#\n"), *at == '#' && at > line && !strchr(BLANKS, at[-1]))
        at++;
    blank(at, strchrnul(at, '\n'));
}

/* The word that ends the here-document which this line opens, as a new string; or NULL. */
static char *document_opened_by(const char *line)
{
    const char *at = memmem(line, strcspn(line, "\n"), "<<", 2);
    if (!at)
        return NULL;
    at += 2 + strspn(at + 2, "-\\'\" \t");
    return g_ascii_isalpha(*at) || *at == '_' ? g_strndup(at, strspn(at, NAME_LETTERS)) : NULL;
}

static bool closes(const char *line, const char *word)
{
    const char *rest = text_after(line + strspn(line, "\t"), word);
    return rest && strchr("\r\n", *rest);
}

/* Sets script->commands. False if the script only wraps another. */
static bool read_commands(struct script *script, GError **error)
{
    const char *text = script->text, *document = NULL, *other_job = NULL;
    char *commands = script->commands = g_strdup(text);
    g_autofree char *ending = NULL;
    blank(commands, commands + script->body);
    for (const char *line = text + script->body; *line; line = line_after(line)) {
        blank_comment(commands + (line - text));
        if (!ending) {
            ending = document_opened_by(commands + (line - text));
            document = line_after(line);
        } else if (script_directive(script->syntax, line)) {
            other_job = line;
        } else if (closes(line, ending)) {
            g_clear_pointer(&ending, g_free);
            if (!other_job)
                continue;
            if (!script->has_directives || script->syntax->reads_whole_script)
                return fail_with(error,
                                 "line %u is in a here-document with a job script of its own; "
                                 "save that script as a file",
                                 script_line_at(script, other_job - text));
            blank(commands + (document - text), commands + (line - text));
            other_job = NULL;
        }
    }
    return true;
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
    return read_commands(script, error);
}

void script_clear(struct script *script)
{
    g_clear_pointer(&script->options, g_array_unref);
    g_clear_pointer(&script->commands, g_free);
    if (script->added)
        g_string_free(g_steal_pointer(&script->added), TRUE);
}
