/* Jinja's tests: what may follow "is" in a template. */
#include "bench/template/builtins.h"

static bool leaves(struct rendering *run, value self, value divisor, int remainder)
{
    return value_equal(run, builtin_modulo(run, self, &divisor), value_integer(remainder));
}

static bool has_only_case(struct rendering *run, value self, bool upper)
{
    value text = value_text(run, self);
    value lowered = builtin_lower(run, text, NULL), raised = builtin_upper(run, text, NULL);
    return value_equal(run, text, upper ? raised : lowered) && !value_equal(run, lowered, raised);
}

static BUILTIN(is_same)
{
    if (arguments[0].kind != VALUE_BOOLEAN && arguments[0].kind != VALUE_NONE)
        return rendering_refuse(run, "sameas", arguments[0]);
    return value_boolean(self.kind == arguments[0].kind && value_equal(run, self, arguments[0]));
}

/* clang-format off */
static PREDICATE(is_defined, self.kind != VALUE_UNDEFINED)
static PREDICATE(is_undefined, self.kind == VALUE_UNDEFINED)
static PREDICATE(is_none, self.kind == VALUE_NONE)
static PREDICATE(is_boolean, self.kind == VALUE_BOOLEAN)
static PREDICATE(is_true, self.kind == VALUE_BOOLEAN && self.integer)
static PREDICATE(is_false, self.kind == VALUE_BOOLEAN && !self.integer)
static PREDICATE(is_integer, self.kind == VALUE_INTEGER)
static PREDICATE(is_float, self.kind == VALUE_FLOAT)
static PREDICATE(is_number, value_is_number(self))
static PREDICATE(is_string, self.kind == VALUE_STRING)
static PREDICATE(is_mapping, self.kind == VALUE_DICT)
static PREDICATE(is_iterable, self.kind != VALUE_NONE && !value_is_number(self))
static PREDICATE(is_lower, has_only_case(run, self, false))
static PREDICATE(is_upper, has_only_case(run, self, true))
static PREDICATE(is_odd, leaves(run, self, value_integer(2), 1))
static PREDICATE(is_even, leaves(run, self, value_integer(2), 0))
static PREDICATE(is_divisible, leaves(run, self, arguments[0], 0))

const struct builtin template_tests[] = {
    { "boolean", .call = is_boolean },
    { "defined", .call = is_defined },
    { "divisibleby", .call = is_divisible, 1, { "num" } },
    { "eq", .call = builtin_equal, 1, { "other" } },
    { "equalto", .call = builtin_equal, 1, { "other" } },
    { "even", .call = is_even },
    { "false", .call = is_false },
    { "float", .call = is_float },
    { "ge", .call = builtin_at_least, 1, { "other" } },
    { "greaterthan", .call = builtin_greater, 1, { "other" } },
    { "gt", .call = builtin_greater, 1, { "other" } },
    { "in", .call = builtin_in, 1, { "seq" } },
    { "integer", .call = is_integer },
    { "iterable", .call = is_iterable },
    { "le", .call = builtin_at_most, 1, { "other" } },
    { "lessthan", .call = builtin_less, 1, { "other" } },
    { "lower", .call = is_lower },
    { "lt", .call = builtin_less, 1, { "other" } },
    { "mapping", .call = is_mapping },
    { "ne", .call = builtin_unequal, 1, { "other" } },
    { "none", .call = is_none },
    { "number", .call = is_number },
    { "odd", .call = is_odd },
    { "sameas", .call = is_same, 1, { "other" } },
    { "sequence", .call = is_iterable },
    { "string", .call = is_string },
    { "true", .call = is_true },
    { "undefined", .call = is_undefined },
    { "upper", .call = is_upper },
    { NULL },
};
/* clang-format on */
