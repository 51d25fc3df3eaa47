/* Splits a template's text into tokens. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "bench/template/syntax.h"
#include "util/text.h"

struct lexer {
    struct parser *parser;
    const char *at;
    int line;
};

static void advance(struct lexer *lexer, const char *to)
{
    for (; lexer->at < to; lexer->at++)
        lexer->line += *lexer->at == '\n';
}

static const char *after_white(const char *at)
{
    while (is_white(g_utf8_get_char(at)))
        at = g_utf8_next_char(at);
    return at;
}

static void emit(struct lexer *lexer, enum token_kind kind, value constant, const char *end)
{
    struct token token = { kind, lexer->line, constant };
    g_array_append_val(lexer->parser->tokens, token);
    advance(lexer, end);
}

static value kept(struct lexer *lexer, const char *text, const char *end)
{
    char *copy = g_string_chunk_insert_len(lexer->parser->template->strings, text, end - text);
    return (value){ .kind = VALUE_STRING, .text = copy, .length = (size_t)(end - text) };
}

/* The text up to a tag, which may ask to strip it, or up to the end of the file. */
static void emit_text(struct lexer *lexer, const char *tag)
{
    const char *end = tag;
    while (*tag && tag[2] == '-' && end > lexer->at &&
           is_white(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    if (end > lexer->at)
        emit(lexer, TOKEN_TEXT, kept(lexer, lexer->at, end), tag);
    advance(lexer, tag);
}

static const char *after_opening(const char *tag)
{
    return tag + 2 + (tag[2] == '-' || tag[2] == '+');
}

/* What follows the closing delimiter and the space that it strips; NULL if none stands here. */
static const char *after_closing(const char *at, const char *delimiter)
{
    const char *end = text_after(at + (*at == '-' || (*at == '+' && *delimiter != '}')), delimiter);
    return end && *at == '-' ? after_white(end) : end;
}

/* The same for a whole tag that holds only this word. */
static const char *after_lone_tag(const char *tag, const char *word)
{
    const char *end = tag[1] == '%' ? text_after(after_white(after_opening(tag)), word) : NULL;
    return end ? after_closing(after_white(end), "%}") : NULL;
}

static const char *find_tag(const char *at)
{
    while (*at && !(at[0] == '{' && at[1] && strchr("{%#", at[1])))
        at++;
    return at;
}

static void scan_raw(struct lexer *lexer, const char *start)
{
    for (const char *tag = start; *(tag = find_tag(tag)); tag++) {
        const char *end = after_lone_tag(tag, "endraw");
        if (end) {
            advance(lexer, start);
            emit_text(lexer, tag);
            advance(lexer, end);
            return;
        }
    }
    parser_fail(lexer->parser, lexer->line, "\"raw\" has no \"endraw\"");
}

static void scan_comment(struct lexer *lexer)
{
    for (const char *at = after_opening(lexer->at); *at; at++) {
        const char *end = after_closing(at, "#}");
        if (end) {
            advance(lexer, end);
            return;
        }
    }
    parser_fail(lexer->parser, lexer->line,
                "\"{#\" opens a comment that has no \"#}\"; "
                "put the shell's ${#...} between {%% raw %%} and {%% endraw %%}");
}

/* Appends what the backslash before `at` stands for, and returns the rest. */
static const char *scan_escape(struct lexer *lexer, GString *out, const char *at)
{
    static const char letters[] = "abfnrtv\\'\"", meanings[] = "\a\b\f\n\r\t\v\\'\"";
    if (strchr(letters, *at)) {
        g_string_append_c(out, meanings[strchr(letters, *at) - letters]);
        return at + 1;
    }
    if (*at == '\n')
        return at + 1;
    if (!strchr("01234567xuUN", *at)) {
        g_string_append_c(out, '\\');
        return at;
    }
    int base = g_ascii_isdigit(*at) ? 8 : 16, count = 0;
    int most = base == 8 ? 3 : *at == 'x' ? 2 : *at == 'u' ? 4 : *at == 'U' ? 8 : 0;
    gunichar c = 0;
    for (at += base == 16;
         count < most && g_ascii_isxdigit(*at) && g_ascii_xdigit_value(*at) < base; count++)
        c = c * base + g_ascii_xdigit_value(*at++);
    if (c && g_unichar_validate(c) && (base == 8 || count == most))
        g_string_append_unichar(out, c);
    else
        parser_fail(lexer->parser, lexer->line, "a string holds a bad escape; write \\ as \\\\");
    return at;
}

static void scan_string(struct lexer *lexer)
{
    g_autoptr(GString) text = g_string_new("");
    const char *at = lexer->at + 1;
    while (*at && *at != *lexer->at) {
        if (*at == '\\' && at[1])
            at = scan_escape(lexer, text, at + 1);
        else
            g_string_append_c(text, *at++);
    }
    if (*at)
        emit(lexer, TOKEN_CONSTANT, kept(lexer, text->str, text->str + text->len), at + 1);
    else
        parser_fail(lexer->parser, lexer->line, "a string has no closing %c", *lexer->at);
}

static const char *scan_digit_groups(const char *at, GString *digits)
{
    for (; g_ascii_isdigit(*at) || (*at == '_' && g_ascii_isdigit(at[1])); at++)
        if (*at != '_')
            g_string_append_c(digits, *at);
    return at;
}

static void scan_number(struct lexer *lexer)
{
    g_autoptr(GString) digits = g_string_new("");
    const char *whole_end = scan_digit_groups(lexer->at, digits), *at = whole_end;
    /* In row.0.1 the numbers are two indices. */
    if (lexer->at[-1] != '.' && *at == '.' && g_ascii_isdigit(at[1]))
        at = scan_digit_groups(at + 1, g_string_append_c(digits, '.'));
    if (*at == 'e' || *at == 'E') {
        int marks = 1 + (at[1] == '+' || at[1] == '-');
        if (g_ascii_isdigit(at[marks]))
            at = scan_digit_groups(at + marks, g_string_append_len(digits, at, marks));
    }
    errno = 0;
    value number = at == whole_end
                       ? value_integer(g_ascii_strtoll(digits->str, NULL, 10))
                       : (value){ VALUE_FLOAT, .real = g_ascii_strtod(digits->str, NULL) };
    if (errno)
        parser_fail(lexer->parser, lexer->line, "the number %.30s is out of range", digits->str);
    if (at == whole_end && *digits->str == '0' && number.integer)
        parser_fail(lexer->parser, lexer->line, "the integer %.30s begins with 0", digits->str);
    emit(lexer, TOKEN_CONSTANT, number, at);
}

static const char *after_name(const char *at)
{
    while (*at == '_' || g_unichar_isalnum(g_utf8_get_char(at)))
        at = g_utf8_next_char(at);
    return at;
}

static const char *after_symbol(const char *at)
{
    if ((strchr("=!<>", *at) && at[1] == '=') || (strchr("*/", *at) && at[1] == *at))
        return at + 2;
    return strchr("+-*/%~[](){}<>=.:|,", *at) ? at + 1 : NULL;
}

static void scan_tag(struct lexer *lexer)
{
    bool output = lexer->at[1] == '{';
    const char *delimiter = output ? "}}" : "%}";
    int line = lexer->line, braces = 0;
    emit(lexer, output ? TOKEN_OUTPUT : TOKEN_BLOCK, UNDEFINED, after_opening(lexer->at));
    while (!lexer->parser->error) {
        advance(lexer, after_white(lexer->at));
        const char *at = lexer->at, *end;
        if (!braces && (end = after_closing(at, delimiter))) {
            emit(lexer, TOKEN_TAG_END, UNDEFINED, end);
            return;
        }
        braces += (*at == '{') - (*at == '}');
        if (!*at || braces < 0) {
            parser_fail(lexer->parser, line, "the tag has no closing \"%s\"", delimiter);
        } else if (*at == '"' || *at == '\'') {
            scan_string(lexer);
        } else if (g_ascii_isdigit(*at)) {
            scan_number(lexer);
        } else if ((end = after_name(at)) > at) {
            emit(lexer, TOKEN_NAME, kept(lexer, at, end), end);
        } else if ((end = after_symbol(at))) {
            emit(lexer, TOKEN_SYMBOL, kept(lexer, at, end), end);
        } else {
            parser_fail(lexer->parser, line, "\"%.*s\" cannot stand in a tag%s",
                        (int)(g_utf8_next_char(at) - at), at,
                        lexer->line > line ? "; is this one closed?" : "");
        }
    }
}

void parser_scan(struct parser *parser, const char *text)
{
    struct lexer lexer = { parser, text, 1 };
    while (!parser->error) {
        emit_text(&lexer, find_tag(lexer.at));
        if (!*lexer.at)
            break;
        const char *raw = after_lone_tag(lexer.at, "raw");
        if (raw)
            scan_raw(&lexer, raw);
        else if (lexer.at[1] == '#')
            scan_comment(&lexer);
        else
            scan_tag(&lexer);
    }
    emit(&lexer, TOKEN_FILE_END, UNDEFINED, lexer.at);
}
