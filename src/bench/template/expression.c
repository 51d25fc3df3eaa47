/* Parses a template's expressions. Jinja's precedence, from loose to tight: inline if, or, and,
 * not, comparisons, + and -, ~, * / // and %, **, filters and tests, signs, subscripts and
 * methods. */
#include "bench/template/syntax.h"

static struct syntax *nested(struct parser *parser, struct syntax *(*parse)(struct parser *))
{
    if (parser->expressions++ > TEMPLATE_DEPTH_LIMIT)
        parser_fail(parser, parser_peek(parser, 0)->line,
                    "an expression is nested more than %d levels deep", TEMPLATE_DEPTH_LIMIT);
    struct syntax *syntax =
        parser->error ? syntax_new(parser, SYNTAX_CONSTANT, NULL) : parse(parser);
    parser->expressions--;
    return syntax;
}

static struct syntax *list_new(struct parser *parser, enum value_kind kind, struct syntax *item)
{
    struct syntax *list = syntax_new(parser, SYNTAX_LIST, item);
    list->constant.kind = kind;
    return list;
}

static struct syntax *operation(struct parser *parser, const char *symbol, struct syntax *operand)
{
    struct syntax *call = syntax_new(parser, SYNTAX_CALL, operand);
    call->builtin = builtin_find(template_operators, symbol);
    return call;
}

static struct syntax *chained(struct parser *parser, struct syntax *left, struct syntax *call)
{
    struct syntax *chain =
        left->kind == SYNTAX_CHAIN ? left : syntax_new(parser, SYNTAX_CHAIN, left);
    syntax_add(chain, call);
    return chain;
}

/* True if another item of a list in brackets follows; consumes the comma or the bracket. */
static bool another_item(struct parser *parser, const char *closing, bool first)
{
    if (!first && !parser_accept(parser, ",")) {
        parser_expect(parser, closing);
        return false;
    }
    return !parser->error && !parser_accept(parser, closing);
}

static struct syntax *parse_items(struct parser *parser, enum value_kind kind, const char *closing)
{
    struct syntax *list = list_new(parser, kind, NULL);
    while (another_item(parser, closing, !list->first)) {
        struct syntax *item = parse_expression(parser);
        if (kind == VALUE_DICT) {
            item = list_new(parser, VALUE_TUPLE, item);
            parser_expect(parser, ":");
            syntax_add(item, parse_expression(parser));
        }
        syntax_add(list, item);
    }
    return list;
}

static bool next_is(const struct parser *parser, const char *word)
{
    struct parser ahead = *parser;
    ahead.position++;
    return parser_sees(&ahead, word);
}

static int parse_keyword(struct parser *parser, const struct syntax *call)
{
    const char *name = parser_name(parser).text;
    parser_expect(parser, "=");
    for (int slot = 0; slot < BUILTIN_ARGUMENTS; slot++)
        if (g_strcmp0(call->builtin->parameters[slot], name) == 0)
            return slot;
    parser_fail(parser, call->line, "\"%s\" has no argument \"%.60s\"", call->builtin->name, name);
    return 0;
}

static void add_argument(struct parser *parser, struct syntax *call, int slot, struct syntax *given)
{
    bool free = slot < BUILTIN_ARGUMENTS && call->builtin->parameters[slot];
    for (const struct syntax *earlier = call->first; earlier; earlier = earlier->next)
        free = free && earlier->slot != slot;
    if (!free)
        parser_fail(parser, call->line, "\"%s\" has too many arguments", call->builtin->name);
    given->slot = slot;
    syntax_add(call, given);
}

static struct syntax *parse_operand(struct parser *parser);

/* Whether a test's one argument follows without brackets, as in "is lessthan 30". */
static bool sees_bare_argument(const struct parser *parser)
{
    enum token_kind kind = parser_peek(parser, 0)->kind;
    if (kind == TOKEN_NAME)
        return !parser_sees(parser, "and") && !parser_sees(parser, "or") &&
               !parser_sees(parser, "else") && !parser_sees(parser, "if");
    return kind == TOKEN_CONSTANT || parser_sees(parser, "[") || parser_sees(parser, "{");
}

static struct syntax *parse_call(struct parser *parser, const struct builtin *table,
                                 const char *sort)
{
    struct syntax *call = syntax_new(parser, SYNTAX_CALL, NULL);
    const char *name = parser_name(parser).text;
    if (!(call->builtin = builtin_find(table, name))) {
        parser_fail(parser, call->line, "the %s \"%.60s\" is not supported", sort, name);
        return call;
    }
    if (g_strcmp0(call->builtin->parameters[0], "*") == 0) {
        syntax_add(call, parser_accept(parser, "(") ? parse_items(parser, VALUE_TUPLE, ")")
                                                    : list_new(parser, VALUE_TUPLE, NULL));
    } else if (parser_accept(parser, "(")) {
        for (int count = 0; another_item(parser, ")", !count); count++) {
            int slot = next_is(parser, "=") ? parse_keyword(parser, call) : count;
            add_argument(parser, call, slot, parse_expression(parser));
        }
    } else if (table == template_tests && call->builtin->required && sees_bare_argument(parser)) {
        add_argument(parser, call, 0, nested(parser, parse_operand));
    }
    int missing = call->builtin->required;
    for (const struct syntax *given = call->first; given; given = given->next)
        missing -= given->slot < call->builtin->required;
    if (missing > 0)
        parser_fail(parser, call->line, "\"%s\" lacks an argument", name);
    return call;
}

static struct syntax *parse_word(struct parser *parser)
{
    if (next_is(parser, "("))
        return chained(parser, syntax_constant(parser, UNDEFINED),
                       parse_call(parser, template_functions, "function"));
    if (parser_accept(parser, "true") || parser_accept(parser, "True"))
        return syntax_constant(parser, value_boolean(true));
    if (parser_accept(parser, "false") || parser_accept(parser, "False"))
        return syntax_constant(parser, value_boolean(false));
    if (parser_accept(parser, "none") || parser_accept(parser, "None"))
        return syntax_constant(parser, (value){ .kind = VALUE_NONE });
    struct syntax *variable = syntax_new(parser, SYNTAX_VARIABLE, NULL);
    variable->constant = parser_name(parser);
    return variable;
}

static bool sees_constant(const struct parser *parser, enum value_kind kind)
{
    const struct token *token = parser_peek(parser, 0);
    return token->kind == TOKEN_CONSTANT && token->constant.kind == kind;
}

static struct syntax *parse_constant(struct parser *parser)
{
    struct syntax *syntax = syntax_constant(parser, parser_peek(parser, 0)->constant);
    parser->position++;
    return syntax;
}

static struct syntax *parse_primary(struct parser *parser)
{
    if (parser_peek(parser, 0)->kind == TOKEN_NAME)
        return parse_word(parser);
    if (parser_peek(parser, 0)->kind == TOKEN_CONSTANT) {
        bool is_string = sees_constant(parser, VALUE_STRING);
        struct syntax *syntax = parse_constant(parser);
        while (is_string && sees_constant(parser, VALUE_STRING))
            syntax = chained(parser, syntax, operation(parser, "~", parse_constant(parser)));
        return syntax;
    }
    if (parser_accept(parser, "["))
        return parse_items(parser, VALUE_LIST, "]");
    if (parser_accept(parser, "{"))
        return parse_items(parser, VALUE_DICT, "}");
    if (!parser_accept(parser, "(")) {
        parser_unexpected(parser, "a value");
        return syntax_constant(parser, UNDEFINED);
    }
    struct syntax *inner =
        parser_sees(parser, ")") ? list_new(parser, VALUE_TUPLE, NULL) : parse_tuple(parser, true);
    parser_expect(parser, ")");
    return inner;
}

static struct syntax *parse_subscript(struct parser *parser)
{
    struct syntax *call =
        operation(parser, "[]", parser_sees(parser, ":") ? NULL : parse_expression(parser));
    for (int slot = 1; slot < 3 && parser_accept(parser, ":"); slot++) {
        call->builtin = builtin_find(template_operators, "[:]");
        if (!parser_sees(parser, ":") && !parser_sees(parser, "]")) {
            syntax_add(call, parse_expression(parser));
            call->last->slot = slot;
        }
    }
    parser_expect(parser, "]");
    return call;
}

static struct syntax *parse_member(struct parser *parser)
{
    if (next_is(parser, "("))
        return parse_call(parser, template_methods, "method");
    return operation(parser, "[]",
                     sees_constant(parser, VALUE_INTEGER)
                         ? parse_constant(parser)
                         : syntax_constant(parser, parser_name(parser)));
}

static struct syntax *parse_operand(struct parser *parser)
{
    for (struct syntax *syntax = parse_primary(parser);;) {
        if (parser_accept(parser, "["))
            syntax = chained(parser, syntax, parse_subscript(parser));
        else if (parser_accept(parser, "."))
            syntax = chained(parser, syntax, parse_member(parser));
        else
            return syntax;
    }
}

static struct syntax *parse_signed(struct parser *parser)
{
    const char *sign = parser_accept(parser, "-") ? "-x" : parser_accept(parser, "+") ? "+x" : NULL;
    if (!sign)
        return parse_operand(parser);
    struct syntax *operand = nested(parser, parse_signed);
    return chained(parser, operand, operation(parser, sign, NULL));
}

static struct syntax *parse_filtered(struct parser *parser)
{
    for (struct syntax *syntax = parse_signed(parser);;) {
        if (parser_accept(parser, "|")) {
            syntax = chained(parser, syntax, parse_call(parser, template_filters, "filter"));
        } else if (parser_accept(parser, "is")) {
            bool negated = parser_accept(parser, "not");
            syntax = chained(parser, syntax, parse_call(parser, template_tests, "test"));
            if (negated)
                syntax_add(syntax, operation(parser, "not", NULL));
        } else {
            return syntax;
        }
    }
}

static const char *accept_any(struct parser *parser, const char *const *symbols)
{
    while (*symbols && !parser_accept(parser, *symbols))
        symbols++;
    return *symbols;
}

static struct syntax *parse_arithmetic(struct parser *parser, size_t level)
{
    static const char *const levels[][5] = {
        { "+", "-" }, { "~" }, { "*", "/", "//", "%" }, { "**" }
    };
    if (level == G_N_ELEMENTS(levels))
        return parse_filtered(parser);
    struct syntax *left = parse_arithmetic(parser, level + 1);
    for (const char *symbol; (symbol = accept_any(parser, levels[level]));)
        left =
            chained(parser, left, operation(parser, symbol, parse_arithmetic(parser, level + 1)));
    return left;
}

static const char *accept_comparison(struct parser *parser)
{
    if (parser_sees(parser, "not") && next_is(parser, "in")) {
        parser->position += 2;
        return "not in";
    }
    return accept_any(parser, (const char *[]){ "==", "!=", "<", "<=", ">", ">=", "in", NULL });
}

static struct syntax *parse_negation(struct parser *parser)
{
    if (parser_accept(parser, "not")) {
        struct syntax *operand = nested(parser, parse_negation);
        return chained(parser, operand, operation(parser, "not", NULL));
    }
    struct syntax *left = parse_arithmetic(parser, 0), *comparison = NULL;
    for (const char *symbol; (symbol = accept_comparison(parser));) {
        comparison = comparison ?: syntax_new(parser, SYNTAX_COMPARISON, left);
        syntax_add(comparison, operation(parser, symbol, parse_arithmetic(parser, 0)));
    }
    return comparison ?: left;
}

static struct syntax *parse_joined(struct parser *parser, const char *word, enum syntax_kind kind,
                                   struct syntax *(*parse)(struct parser *))
{
    struct syntax *left = parse(parser), *all = NULL;
    while (parser_accept(parser, word)) {
        all = all ?: syntax_new(parser, kind, left);
        syntax_add(all, parse(parser));
    }
    return all ?: left;
}

static struct syntax *parse_and(struct parser *parser)
{
    return parse_joined(parser, "and", SYNTAX_AND, parse_negation);
}

static struct syntax *parse_or(struct parser *parser)
{
    return parse_joined(parser, "or", SYNTAX_OR, parse_and);
}

static struct syntax *parse_choice(struct parser *parser)
{
    struct syntax *result = parse_or(parser), *choice = NULL;
    while (result && parser_accept(parser, "if")) {
        choice = choice ?: syntax_new(parser, SYNTAX_CHOICE, NULL);
        syntax_add(choice, parse_or(parser));
        syntax_add(choice, result);
        result = parser_accept(parser, "else") ? parse_or(parser) : NULL;
    }
    if (choice && result)
        syntax_add(choice, result);
    return choice ?: result;
}

struct syntax *parse_expression(struct parser *parser)
{
    return nested(parser, parse_choice);
}

struct syntax *parse_tuple(struct parser *parser, bool inline_if)
{
    struct syntax *(*parse)(struct parser *) = inline_if ? parse_choice : parse_or;
    struct syntax *first = nested(parser, parse), *tuple = NULL;
    while (parser_accept(parser, ",")) {
        tuple = tuple ?: list_new(parser, VALUE_TUPLE, first);
        if (parser_sees(parser, ")") || parser_peek(parser, 0)->kind == TOKEN_TAG_END)
            break;
        syntax_add(tuple, nested(parser, parse));
    }
    return tuple ?: first;
}
