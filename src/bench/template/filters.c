/* Jinja's filters: what may follow "|" in a template. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "bench/template/builtins.h"

#define PRECISION_LIMIT 15

static BUILTIN(absolute)
{
    if (self.kind == VALUE_FLOAT)
        return value_float(run, fabs(self.real));
    if (!value_is_whole(self))
        return rendering_refuse(run, "abs", self);
    if (self.integer == INT64_MIN)
        return rendering_fail(run, "an integer does not fit in 64 bits");
    return value_integer(ABS(self.integer));
}

static BUILTIN(or_default)
{
    bool missing =
        self.kind == VALUE_UNDEFINED || (value_truth(arguments[1]) && !value_truth(self));
    return missing ? value_or(arguments[0], value_string(run, "", 0)) : self;
}

/* The number that a value is or spells, or else an absent value. */
static value as_number(struct rendering *run, const char *filter, value self)
{
    if (self.kind == VALUE_UNDEFINED)
        rendering_refuse(run, filter, self);
    if (self.kind != VALUE_STRING)
        return value_is_number(self) ? self : (value){ 0 };

    g_autoptr(GString) digits = g_string_new("");
    const char *text = builtin_strip(run, self, &(value){ 0 }).text ?: "";
    for (const char *at = text; *at; at++)
        if (*at != '_' || at == text || !g_ascii_isdigit(at[-1]) || !g_ascii_isdigit(at[1]))
            g_string_append_c(digits, *at);
    if (!digits->len || strspn(digits->str, "0123456789+-.eE") < digits->len)
        return (value){ 0 };
    char *end;
    errno = 0;
    int64_t integer = g_ascii_strtoll(digits->str, &end, 10);
    if (!*end && !errno && integer)
        return value_integer(integer);
    double real = g_ascii_strtod(digits->str, &end);
    return *end ? (value){ 0 } : value_float(run, real);
}

static BUILTIN(to_integer)
{
    value number = as_number(run, "int", self);
    if (!value_is_number(number))
        return value_or(arguments[0], value_integer(0));
    if (value_is_whole(number))
        return value_integer(number.integer);
    if (fabs(number.real) >= 0x1p63)
        return rendering_fail(run, "an integer does not fit in 64 bits");
    return value_integer((int64_t)number.real);
}

static BUILTIN(to_float)
{
    value number = as_number(run, "float", self);
    return value_is_number(number) ? value_float(run, value_real(number))
                                   : value_or(arguments[0], value_float(run, 0));
}

static BUILTIN(rounded)
{
    value precision = value_or(arguments[0], value_integer(0));
    const char *method = arguments[1].kind ? value_text(run, arguments[1]).text : "common";
    if (!value_is_number(self))
        return rendering_refuse(run, "round", self);
    if (!value_is_whole(precision) || precision.integer < 0 || precision.integer > PRECISION_LIMIT)
        return rendering_fail(run, "\"round\" takes a precision from 0 to %d", PRECISION_LIMIT);

    if (g_str_equal(method, "ceil") || g_str_equal(method, "floor")) {
        double scale = pow(10, value_real(precision)), scaled = value_real(self) * scale;
        /* Adding zero drops the sign of -0. */
        return value_float(run, (*method == 'c' ? ceil(scaled) : floor(scaled)) / scale + 0.0);
    }
    if (!g_str_equal(method, "common"))
        return rendering_fail(run, "\"round\" takes the method common, ceil or floor");
    if (value_is_whole(self))
        return value_integer(self.integer);
    /* Round by printing: 2.675 is stored as slightly less, which scaling by 100 could hide. */
    value format = value_take(run, g_strdup_printf("%%.%df", (int)precision.integer));
    return to_float(run, value_format(run, format, self), &(value){ 0 });
}

static BUILTIN(to_string)
{
    return value_text(run, self);
}

static BUILTIN(formatted)
{
    return value_format(run, value_text(run, self), arguments[0]);
}

static BUILTIN(title)
{
    value text = value_text(run, self);
    g_autoptr(GString) out = g_string_new("");
    for (const char *word = text.text, *at = word; *at && !run->error;) {
        bool ends_word = is_white(g_utf8_get_char(at)) || strchr("-({[<", *at);
        at = g_utf8_next_char(at);
        if (ends_word || !*at) {
            value piece = value_string(run, word, (size_t)(at - word));
            value_print(run, out, builtin_capitalize(run, piece, NULL));
            word = at;
        }
    }
    return value_string(run, out->str, out->len);
}

static BUILTIN(length)
{
    if (self.kind == VALUE_STRING)
        return value_integer(g_utf8_strlen(value_text(run, self).text, -1));
    return value_integer((int64_t)(value_is_sequence(self) ? self : value_list(run, self)).length);
}

static BUILTIN(first)
{
    value list = value_list(run, self);
    return list.length ? list.items[0] : UNDEFINED;
}

static BUILTIN(last)
{
    value list = value_list(run, self);
    return list.length ? list.items[list.length - 1] : UNDEFINED;
}

static BUILTIN(reversed)
{
    value steps[] = { { 0 }, { 0 }, value_integer(-1) };
    return builtin_find(template_operators, "[:]")
        ->call(run, self.kind == VALUE_STRING ? self : value_list(run, self), steps);
}

static BUILTIN(sum)
{
    value list = value_list(run, self), total = value_integer(0);
    for (size_t i = 0; i < list.length && rendering_spend(run, 0); i++)
        total = builtin_add(run, total, &list.items[i]);
    return total;
}

struct order {
    struct rendering *run;
    bool descending, case_sensitive;
};

static int in_order(const void *left, const void *right, void *data)
{
    const struct order *order = data;
    value a = *(const value *)left, b = *(const value *)right;
    if (!order->case_sensitive && a.kind == VALUE_STRING && b.kind == VALUE_STRING) {
        a = builtin_lower(order->run, a, NULL);
        b = builtin_lower(order->run, b, NULL);
    }
    return order->descending ? value_compare(order->run, b, a) : value_compare(order->run, a, b);
}

static value foremost(value self, struct order order)
{
    value list = value_list(order.run, self), best = list.length ? list.items[0] : UNDEFINED;
    for (size_t i = 1; i < list.length && !order.run->error; i++)
        if (in_order(&list.items[i], &best, &order) < 0)
            best = list.items[i];
    return best;
}

static BUILTIN(smallest)
{
    return foremost(self, (struct order){ run, false, value_truth(arguments[0]) });
}

static BUILTIN(largest)
{
    return foremost(self, (struct order){ run, true, value_truth(arguments[0]) });
}

/* Jinja sorts equal items without complaint, even of a kind that has no order. */
static int in_sorted_order(const void *left, const void *right, void *data)
{
    const struct order *order = data;
    bool same = value_equal(order->run, *(const value *)left, *(const value *)right);
    return same ? 0 : in_order(left, right, data);
}

static BUILTIN(sorted)
{
    value list = value_list(run, self), *items = rendering_items(run, list.length);
    struct order order = { run, value_truth(arguments[0]), value_truth(arguments[1]) };
    if (items && list.length) {
        memcpy(items, list.items, list.length * sizeof *items);
        g_qsort_with_data(items, (int)list.length, sizeof *items, in_sorted_order, &order);
    }
    return value_of_items(run, VALUE_LIST, items, list.length);
}

const struct builtin template_filters[] = {
    { "abs", .call = absolute },
    { "capitalize", .call = builtin_capitalize },
    { "count", .call = length },
    { "d", .call = or_default, 0, { "default_value", "boolean" } },
    { "default", .call = or_default, 0, { "default_value", "boolean" } },
    { "first", .call = first },
    { "float", .call = to_float, 0, { "default" } },
    { "format", .call = formatted, 0, { "*" } },
    { "int", .call = to_integer, 0, { "default" } },
    { "join", .call = builtin_join, 0, { "d" } },
    { "last", .call = last },
    { "length", .call = length },
    { "list", .call = builtin_list },
    { "lower", .call = builtin_lower },
    { "max", .call = largest, 0, { "case_sensitive" } },
    { "min", .call = smallest, 0, { "case_sensitive" } },
    { "replace", .call = builtin_replace, 2, { "old", "new", "count" } },
    { "reverse", .call = reversed },
    { "round", .call = rounded, 0, { "precision", "method" } },
    { "sort", .call = sorted, 0, { "reverse", "case_sensitive" } },
    { "string", .call = to_string },
    { "sum", .call = sum },
    { "title", .call = title },
    { "trim", .call = builtin_strip, 0, { "chars" } },
    { "upper", .call = builtin_upper },
    { NULL },
};
