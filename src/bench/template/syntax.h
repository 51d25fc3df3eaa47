/* Parses templates: text to tokens (lexer.c), and tokens to a tree (statement.c, expression.c). */
#pragma once

#include "bench/template/builtins.h"
#include "bench/template/template.h"

enum token_kind {
    TOKEN_FILE_END,
    TOKEN_TEXT,
    TOKEN_OUTPUT, /* {{ */
    TOKEN_BLOCK,  /* {% */
    TOKEN_TAG_END,
    TOKEN_NAME,
    TOKEN_SYMBOL,
    TOKEN_CONSTANT,
};

struct token {
    enum token_kind kind;
    int line;
    value constant; /* a string for text, a name or a symbol */
};

/* A run such as a + b - c or x|f|g is one chain, so that the tree is only as deep as the template
 * is nested. */
enum syntax_kind {
    /* Kind            Children */
    SYNTAX_CONSTANT,
    SYNTAX_VARIABLE,
    SYNTAX_LIST,       /* items; constant.kind tells which sort of list */
    SYNTAX_CHAIN,      /* an expression, then calls that each take the result so far */
    SYNTAX_CALL,       /* arguments, each with its slot */
    SYNTAX_COMPARISON, /* an expression, then calls that each take the operand before */
    SYNTAX_AND,        /* operands */
    SYNTAX_OR,         /* operands */
    SYNTAX_CHOICE,     /* condition, result, condition, result...; maybe a last result */
    SYNTAX_BODY,       /* statements; any expression among them is printed */
    SYNTAX_CAPTURE,    /* a body, whose output is the value */
    SYNTAX_IF,         /* as SYNTAX_CHOICE, with bodies for results */
    SYNTAX_FOR,        /* target, items, condition, body; maybe a body for "else" */
    SYNTAX_SET,        /* target, expression */
};

struct syntax {
    enum syntax_kind kind;
    int line, slot;
    value constant; /* also a variable's name */
    const struct builtin *builtin;
    struct syntax *first, *last, *next;
};

struct template
{
    GStringChunk *strings;
    GPtrArray *tree; /* owns every piece of syntax */
    struct syntax *body;
};

/* After the first failure every token is the end of the file, so parsing unwinds by itself. */
struct parser {
    template *template;
    GArray *tokens;
    guint position;
    int blocks, expressions; /* that are open */
    GError *error;
};

void parser_fail(struct parser *parser, int line, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Fills parser->tokens from valid UTF-8 with plain newlines. */
void parser_scan(struct parser *parser, const char *text);

const struct token *parser_peek(const struct parser *parser, guint ahead);
bool parser_sees(const struct parser *parser, const char *word); /* a name or a symbol */
bool parser_accept(struct parser *parser, const char *word);
void parser_expect(struct parser *parser, const char *word);
void parser_unexpected(struct parser *parser, const char *wanted);
value parser_name(struct parser *parser);

/* New syntax at the current line, with one child unless that is NULL. */
struct syntax *syntax_new(struct parser *parser, enum syntax_kind kind, struct syntax *child);
struct syntax *syntax_constant(struct parser *parser, value given);
void syntax_add(struct syntax *parent, struct syntax *child);

struct syntax *parse_expression(struct parser *parser);

/* One expression, or several with commas as a tuple. */
struct syntax *parse_tuple(struct parser *parser, bool inline_if);
