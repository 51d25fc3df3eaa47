/* Implements the operators of template expressions, with Python's rules. */
#include <math.h>
#include <string.h>

#include "bench/template/builtins.h"

const struct builtin *builtin_find(const struct builtin *table, const char *name)
{
    for (; table->name; table++)
        if (g_str_equal(table->name, name))
            return table;
    return NULL;
}

static bool are_numbers(struct rendering *run, const char *symbol, value a, value b)
{
    if (value_is_number(a) && value_is_number(b))
        return true;
    if (a.kind == VALUE_UNDEFINED || b.kind == VALUE_UNDEFINED)
        rendering_refuse(run, symbol, a.kind == VALUE_UNDEFINED ? a : b);
    rendering_fail(run, "\"%s\" cannot take %s and %s", symbol, value_kind_name(a),
                   value_kind_name(b));
    return false;
}

static bool can_divide(struct rendering *run, const char *symbol, value a, value b)
{
    if (are_numbers(run, symbol, a, b) && !value_truth(b))
        rendering_fail(run, "division by zero");
    return !run->error;
}

static bool are_whole(value a, value b)
{
    return value_is_whole(a) && value_is_whole(b);
}

static value narrowed(struct rendering *run, __int128 integer)
{
    if (integer < INT64_MIN || integer > INT64_MAX)
        return rendering_fail(run, "an integer does not fit in 64 bits");
    return value_integer((int64_t)integer);
}

static BUILTIN(concatenate)
{
    g_autoptr(GString) out = g_string_new("");
    value_print(run, out, self);
    value_print(run, out, arguments[0]);
    return value_string(run, out->str, out->len);
}

BUILTIN(builtin_add)
{
    value other = arguments[0];
    if (self.kind == VALUE_STRING && other.kind == VALUE_STRING)
        return concatenate(run, self, arguments);
    if (value_is_sequence(self) && other.kind == self.kind) {
        size_t count = self.length + other.length;
        value *items = rendering_items(run, count);
        for (size_t i = 0; items && i < count; i++)
            items[i] = i < self.length ? self.items[i] : other.items[i - self.length];
        return value_of_items(run, self.kind, items, count);
    }
    if (!are_numbers(run, "+", self, other))
        return UNDEFINED;
    return are_whole(self, other) ? narrowed(run, (__int128)self.integer + other.integer)
                                  : value_float(run, value_real(self) + value_real(other));
}

static BUILTIN(subtract)
{
    value other = arguments[0];
    if (!are_numbers(run, "-", self, other))
        return UNDEFINED;
    return are_whole(self, other) ? narrowed(run, (__int128)self.integer - other.integer)
                                  : value_float(run, value_real(self) - value_real(other));
}

static value repeat(struct rendering *run, value self, int64_t times)
{
    size_t count = self.length * (size_t)CLAMP(times, 0, INT32_MAX);
    if (self.kind == VALUE_STRING) {
        g_autoptr(GString) out = g_string_new("");
        while (out->len < count && !run->error)
            rendering_write(run, out, self.text, self.length);
        return value_string(run, out->str, out->len);
    }
    value *items = rendering_items(run, count);
    for (size_t i = 0; items && i < count; i++)
        items[i] = self.items[i % self.length];
    return value_of_items(run, self.kind, items, count);
}

static BUILTIN(multiply)
{
    value a = value_is_whole(self) ? arguments[0] : self;
    value b = value_is_whole(self) ? self : arguments[0];
    if ((a.kind == VALUE_STRING || value_is_sequence(a)) && value_is_whole(b))
        return repeat(run, a, b.integer);
    if (!are_numbers(run, "*", self, arguments[0]))
        return UNDEFINED;
    return are_whole(a, b) ? narrowed(run, (__int128)a.integer * b.integer)
                           : value_float(run, value_real(a) * value_real(b));
}

static BUILTIN(divide)
{
    if (!can_divide(run, "/", self, arguments[0]))
        return UNDEFINED;
    return value_float(run, value_real(self) / value_real(arguments[0]));
}

/* The quotient rounds down, so the remainder has the divisor's sign. */
static value divide_whole(struct rendering *run, value a, value b, bool want_remainder)
{
    if (are_whole(a, b)) {
        __int128 rest = (__int128)a.integer % b.integer;
        if (rest && (rest < 0) != (b.integer < 0))
            rest += b.integer;
        return narrowed(run, want_remainder ? rest : (a.integer - rest) / b.integer);
    }
    double x = value_real(a), y = value_real(b), rest = fmod(x, y), quotient = (x - rest) / y;
    if (rest != 0 && (rest < 0) != (y < 0)) {
        rest += y;
        quotient--;
    }
    return value_float(run, want_remainder ? copysign(rest, y) : copysign(round(quotient), x / y));
}

static BUILTIN(floor_divide)
{
    if (!can_divide(run, "//", self, arguments[0]))
        return UNDEFINED;
    return divide_whole(run, self, arguments[0], false);
}

BUILTIN(builtin_modulo)
{
    if (self.kind == VALUE_STRING)
        return value_format(run, self, arguments[0]);
    if (!can_divide(run, "%", self, arguments[0]))
        return UNDEFINED;
    return divide_whole(run, self, arguments[0], true);
}

static BUILTIN(power)
{
    value exponent = arguments[0];
    if (!are_numbers(run, "**", self, exponent))
        return UNDEFINED;
    if (!are_whole(self, exponent) || exponent.integer < 0)
        return value_float(run, pow(value_real(self), value_real(exponent)));
    /* Past 64, any base but -1, 0 and 1 overflows, and for those only the parity counts. */
    value result = value_integer(1);
    for (int64_t i = MIN(exponent.integer, 64 + exponent.integer % 2); i > 0 && !run->error; i--)
        result = narrowed(run, (__int128)result.integer * self.integer);
    return result;
}

static BUILTIN(negate)
{
    if (!value_is_number(self))
        return rendering_refuse(run, "-", self);
    return multiply(run, self, (value[]){ value_integer(-1) });
}

static BUILTIN(affirm)
{
    if (!value_is_number(self))
        return rendering_refuse(run, "+", self);
    return multiply(run, self, (value[]){ value_integer(1) });
}

static BUILTIN(invert)
{
    return value_boolean(!value_truth(self));
}

PREDICATE(builtin_equal, value_equal(run, self, arguments[0]))
PREDICATE(builtin_unequal, !value_equal(run, self, arguments[0]))
PREDICATE(builtin_less, value_compare(run, self, arguments[0]) < 0)
PREDICATE(builtin_at_most, value_compare(run, self, arguments[0]) <= 0)
PREDICATE(builtin_greater, value_compare(run, self, arguments[0]) > 0)
PREDICATE(builtin_at_least, value_compare(run, self, arguments[0]) >= 0)

BUILTIN(builtin_in)
{
    value whole = arguments[0];
    if (whole.kind == VALUE_DICT)
        return value_boolean(value_find(run, whole, self));
    if (whole.kind == VALUE_STRING) {
        if (self.kind != VALUE_STRING)
            return rendering_refuse(run, "in", self);
        return value_boolean(rendering_spend(run, whole.length + self.length) &&
                             strstr(whole.text, self.text));
    }
    value list = value_list(run, whole);
    for (size_t i = 0; i < list.length && !run->error; i++)
        if (value_equal(run, self, list.items[i]))
            return value_boolean(true);
    return value_boolean(false);
}

static BUILTIN(not_in)
{
    return invert(run, builtin_in(run, self, arguments), NULL);
}

static BUILTIN(subscript)
{
    value key = arguments[0];
    if (self.kind == VALUE_UNDEFINED)
        return rendering_refuse(run, "[]", self);
    if (self.kind == VALUE_DICT && key.kind != VALUE_LIST && key.kind != VALUE_DICT) {
        const value *pair = value_find(run, self, key);
        return pair
                   ? pair->items[1]
                   : (value){ VALUE_UNDEFINED, .text = key.kind == VALUE_STRING ? key.text : NULL };
    }
    /* Jinja would look for a Python attribute of that name. */
    if (key.kind == VALUE_STRING)
        return rendering_fail(run, "\"%.60s\" of %s is not supported", key.text,
                              value_kind_name(self));
    if (!value_is_whole(key) || !self.length)
        return UNDEFINED;
    value list = value_is_sequence(self) ? self : value_list(run, self);
    int64_t index = key.integer + (key.integer < 0 ? (int64_t)list.length : 0);
    return index >= 0 && index < (int64_t)list.length ? list.items[index] : UNDEFINED;
}

static int64_t slice_end(value given, int64_t fallback, int64_t length, bool backwards)
{
    if (!value_is_whole(given))
        return fallback;
    int64_t index = given.integer + (given.integer < 0 ? length : 0);
    return CLAMP(index, -backwards, length - backwards);
}

static BUILTIN(slice)
{
    if (self.kind != VALUE_STRING && !value_is_sequence(self))
        return rendering_refuse(run, "[:]", self);
    for (int i = 0; i < 3; i++)
        if (!value_is_whole(arguments[i]) && arguments[i].kind != VALUE_ABSENT &&
            arguments[i].kind != VALUE_NONE)
            return rendering_refuse(run, "[:]", arguments[i]);
    int64_t step = value_is_whole(arguments[2]) ? arguments[2].integer : 1;
    if (!step)
        return rendering_fail(run, "a slice's step is zero");

    value list = value_list(run, self);
    int64_t length = (int64_t)list.length;
    int64_t start = slice_end(arguments[0], step < 0 ? length - 1 : 0, length, step < 0);
    int64_t stop = slice_end(arguments[1], step < 0 ? -1 : length, length, step < 0);
    value *items = rendering_items(run, list.length);
    size_t count = 0;
    for (__int128 i = start; items && (step < 0 ? i > stop : i < stop); i += step)
        items[count++] = list.items[i];
    if (self.kind != VALUE_STRING)
        return value_of_items(run, self.kind, items, count);
    return builtin_join(run, value_of_items(run, VALUE_LIST, items, count), (value[]){ UNDEFINED });
}

const struct builtin template_operators[] = {
    { "+", .call = builtin_add },     { "-", .call = subtract },
    { "*", .call = multiply },        { "/", .call = divide },
    { "//", .call = floor_divide },   { "%", .call = builtin_modulo },
    { "**", .call = power },          { "~", .call = concatenate },
    { "==", .call = builtin_equal },  { "!=", .call = builtin_unequal },
    { "<", .call = builtin_less },    { "<=", .call = builtin_at_most },
    { ">", .call = builtin_greater }, { ">=", .call = builtin_at_least },
    { "in", .call = builtin_in },     { "not in", .call = not_in },
    { "not", .call = invert },        { "-x", .call = negate },
    { "+x", .call = affirm },         { "[]", .call = subscript },
    { "[:]", .call = slice },         { NULL },
};
