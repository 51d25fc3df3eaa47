/* Parses a whole template, with its if, for and set blocks. */
#include <string.h>

#include "bench/template/syntax.h"
#include "util/error.h"
#include "util/text.h"

static struct syntax *parse_body(struct parser *parser);

static void end_tag(struct parser *parser)
{
    if (parser_peek(parser, 0)->kind == TOKEN_TAG_END)
        parser->position++;
    else
        parser_unexpected(parser, "the end of the tag");
}

/* From the end of an opening tag up to the word that ends or divides its block. */
static struct syntax *parse_block(struct parser *parser)
{
    if (parser->blocks++ == TEMPLATE_DEPTH_LIMIT)
        parser_fail(parser, parser_peek(parser, 0)->line,
                    "blocks are nested more than %d levels deep", TEMPLATE_DEPTH_LIMIT);
    parser_accept(parser, ":");
    end_tag(parser);
    struct syntax *body = parse_body(parser);
    parser->blocks--;
    return body;
}

static void end_block(struct parser *parser, const struct syntax *block, const char *ending)
{
    const struct token *token = parser_peek(parser, 0);
    const char *opening = text_after(ending, "end");
    if (token->kind == TOKEN_FILE_END)
        parser_fail(parser, block->line, "\"%s\" has no \"%s\"", opening, ending);
    else if (!parser_accept(parser, ending))
        parser_fail(parser, token->line, "expected \"%s\" for the \"%s\" on line %d, not \"%s\"",
                    ending, opening, block->line, token->constant.text);
}

/* A name, or several that take a sequence apart. */
static struct syntax *parse_target(struct parser *parser)
{
    struct syntax *names = syntax_new(parser, SYNTAX_LIST, NULL);
    bool bracket = parser_accept(parser, "(");
    do {
        syntax_add(names, syntax_new(parser, SYNTAX_VARIABLE, NULL));
        names->last->constant = parser_name(parser);
    } while (parser_accept(parser, ","));
    if (bracket)
        parser_expect(parser, ")");
    return names->first == names->last ? names->first : names;
}

static struct syntax *parse_if(struct parser *parser)
{
    struct syntax *block = syntax_new(parser, SYNTAX_IF, NULL);
    do {
        syntax_add(block, parse_tuple(parser, false));
        syntax_add(block, parse_block(parser));
    } while (parser_accept(parser, "elif"));
    if (parser_accept(parser, "else"))
        syntax_add(block, parse_block(parser));
    end_block(parser, block, "endif");
    return block;
}

static struct syntax *parse_for(struct parser *parser)
{
    struct syntax *block = syntax_new(parser, SYNTAX_FOR, parse_target(parser));
    parser_expect(parser, "in");
    syntax_add(block, parse_tuple(parser, false));
    bool filtered = parser_accept(parser, "if");
    syntax_add(block,
               filtered ? parse_expression(parser) : syntax_constant(parser, value_boolean(true)));
    syntax_add(block, parse_block(parser));
    if (parser_accept(parser, "else"))
        syntax_add(block, parse_block(parser));
    end_block(parser, block, "endfor");
    return block;
}

static struct syntax *parse_set(struct parser *parser)
{
    struct syntax *block = syntax_new(parser, SYNTAX_SET, parse_target(parser));
    if (parser_accept(parser, "=")) {
        syntax_add(block, parse_tuple(parser, true));
    } else {
        syntax_add(block, syntax_new(parser, SYNTAX_CAPTURE, parse_block(parser)));
        end_block(parser, block, "endset");
    }
    return block;
}

static struct syntax *parse_statement(struct parser *parser)
{
    int line = parser_peek(parser, 0)->line;
    const char *word = parser_name(parser).text;
    if (g_str_equal(word, "if"))
        return parse_if(parser);
    if (g_str_equal(word, "for"))
        return parse_for(parser);
    if (g_str_equal(word, "set"))
        return parse_set(parser);
    parser_fail(parser, line, "the tag \"%.60s\" is not supported; use if, for, set or raw", word);
    return syntax_new(parser, SYNTAX_CONSTANT, NULL);
}

static bool sees_block_end(const struct parser *parser)
{
    return parser_sees(parser, "elif") || parser_sees(parser, "else") ||
           parser_sees(parser, "endif") || parser_sees(parser, "endfor") ||
           parser_sees(parser, "endset");
}

static struct syntax *parse_body(struct parser *parser)
{
    struct syntax *body = syntax_new(parser, SYNTAX_BODY, NULL);
    for (const struct token *token; (token = parser_peek(parser, 0))->kind != TOKEN_FILE_END;) {
        if (token->kind == TOKEN_TEXT) {
            syntax_add(body, syntax_constant(parser, token->constant));
            parser->position++;
            continue;
        }
        parser->position++;
        if (token->kind == TOKEN_BLOCK && sees_block_end(parser))
            break;
        syntax_add(body, token->kind == TOKEN_BLOCK ? parse_statement(parser)
                                                    : parse_tuple(parser, true));
        end_tag(parser);
    }
    return body;
}

/* The text with plain newlines, less its last one and a byte-order mark, which would spoil "#!". */
static GString *normalized(const char *text, GError **error)
{
    g_autoptr(GString) plain = g_string_new("");
    const char *invalid;
    g_utf8_validate(text, -1, &invalid);
    int line = 1;
    for (const char *at = text_after(text, BYTE_ORDER_MARK) ?: text; *at; at++) {
        if (at == invalid)
            return fail_null(error, "line %d: the text is not UTF-8", line);
        if (at[0] != '\r' || at[1] != '\n') {
            g_string_append_c(plain, *at == '\r' ? '\n' : *at);
            line += *at == '\r' || *at == '\n';
        }
    }
    g_string_truncate(plain, plain->len - g_str_has_suffix(plain->str, "\n"));
    return g_steal_pointer(&plain);
}

template *template_parse(const char *text, GError **error)
{
    if (strlen(text) > TEMPLATE_SIZE_LIMIT)
        return fail_null_as(error, ERROR_TOO_LARGE, "the template is larger than %d MiB",
                            TEMPLATE_SIZE_LIMIT >> 20);
    g_autoptr(GString) plain = normalized(text, error);
    if (!plain)
        return NULL;

    g_autoptr(template) self = g_new0(template, 1);
    self->strings = g_string_chunk_new(4096);
    self->tree = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) tokens = g_array_new(FALSE, FALSE, sizeof(struct token));
    struct parser parser = { .template = self, .tokens = tokens };
    parser_scan(&parser, plain->str);
    self->body = parse_body(&parser);
    const struct token *stray = parser_peek(&parser, 0);
    if (stray->kind != TOKEN_FILE_END)
        parser_fail(&parser, stray->line, "\"%s\" belongs to no open block", stray->constant.text);
    if (!parser.error)
        return g_steal_pointer(&self);
    g_propagate_error(error, parser.error);
    return NULL;
}

void template_free(template *self)
{
    if (!self)
        return;
    g_string_chunk_free(self->strings);
    g_ptr_array_unref(self->tree);
    g_free(self);
}
