#include "bench/template/syntax.h"

#include "util/error.h"
#include "util/text.h"

void parser_fail(struct parser *parser, int line, const char *format, ...)
{
    if (parser->error)
        return;
    g_autofree char *message = FORMATTED(format);
    fail_with(&parser->error, "line %d: %s", line, message);
}

const struct token *parser_peek(const struct parser *parser, guint ahead)
{
    guint last = parser->tokens->len - 1;
    return &g_array_index(parser->tokens, struct token,
                          parser->error ? last : MIN(parser->position + ahead, last));
}

bool parser_sees(const struct parser *parser, const char *word)
{
    const struct token *token = parser_peek(parser, 0);
    return (token->kind == TOKEN_NAME || token->kind == TOKEN_SYMBOL) &&
           g_str_equal(token->constant.text, word);
}

bool parser_accept(struct parser *parser, const char *word)
{
    bool seen = parser_sees(parser, word);
    parser->position += seen;
    return seen;
}

void parser_unexpected(struct parser *parser, const char *wanted)
{
    const struct token *token = parser_peek(parser, 0);
    if (token->kind == TOKEN_NAME || token->kind == TOKEN_SYMBOL)
        parser_fail(parser, token->line, "expected %s, not \"%.60s\"", wanted,
                    token->constant.text);
    else
        parser_fail(parser, token->line, "expected %s, not %s", wanted,
                    token->kind == TOKEN_CONSTANT ? value_kind_name(token->constant)
                                                  : "the end of the tag");
}

void parser_expect(struct parser *parser, const char *word)
{
    if (parser_accept(parser, word))
        return;
    g_autofree char *quoted = g_strdup_printf("\"%s\"", word);
    parser_unexpected(parser, quoted);
}

value parser_name(struct parser *parser)
{
    const struct token *token = parser_peek(parser, 0);
    if (token->kind != TOKEN_NAME) {
        parser_unexpected(parser, "a name");
        return (value){ VALUE_STRING, .text = "" };
    }
    parser->position++;
    return token->constant;
}

struct syntax *syntax_new(struct parser *parser, enum syntax_kind kind, struct syntax *child)
{
    struct syntax *syntax = g_new(struct syntax, 1);
    *syntax = (struct syntax){
        .kind = kind, .line = parser_peek(parser, 0)->line, .first = child, .last = child
    };
    g_ptr_array_add(parser->template->tree, syntax);
    return syntax;
}

void syntax_add(struct syntax *parent, struct syntax *child)
{
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
}

struct syntax *syntax_constant(struct parser *parser, value given)
{
    struct syntax *syntax = syntax_new(parser, SYNTAX_CONSTANT, NULL);
    syntax->constant = given;
    return syntax;
}
