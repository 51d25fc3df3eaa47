/* Formats a template's values as text, the way Python does. */
#include <math.h>
#include <string.h>

#include "bench/template/value.h"

#define FIELD_LIMIT 200     /* on the width and the precision of a format */
#define CONVERSION_COST 256 /* printing a float is slow */

static void put(struct rendering *run, GString *out, const char *text)
{
    rendering_write(run, out, text, strlen(text));
}

static const char *print_real(char *text, int size, int decimals, char style, double real)
{
    char format[16];
    g_snprintf(format, sizeof format, "%%.%d%c", decimals, style);
    return g_ascii_formatd(text, size, format, real);
}

/* The shortest form that reads back. */
static void print_float(struct rendering *run, GString *out, double real)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    int decimals = 0;
    while (g_ascii_strtod(print_real(text, sizeof text, decimals, 'e', real), NULL) != real)
        decimals++;
    rendering_spend(run, (size_t)(decimals + 1) * CONVERSION_COST);
    int exponent = (int)g_ascii_strtoll(strchr(text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        print_real(text, sizeof text, MAX(decimals - exponent, 1), 'f', real);
    put(run, out, text);
}

static void print_quoted(struct rendering *run, GString *out, const char *text)
{
    const char *quote = strchr(text, '\'') && !strchr(text, '"') ? "\"" : "'";
    put(run, out, quote);
    for (; *text && !run->error; text = g_utf8_next_char(text)) {
        gunichar c = g_utf8_get_char(text);
        char piece[16] = { 0 };
        if (c == '\\' || c == (gunichar)*quote)
            g_snprintf(piece, sizeof piece, "\\%c", *text);
        else if (c == '\n' || c == '\r' || c == '\t')
            g_snprintf(piece, sizeof piece, "\\%c", c == '\n' ? 'n' : c == '\r' ? 'r' : 't');
        else if (c == ' ' || (g_unichar_isprint(c) && !is_white(c)))
            g_unichar_to_utf8(c, piece);
        else
            g_snprintf(piece, sizeof piece,
                       c < 0x100     ? "\\x%02x"
                       : c < 0x10000 ? "\\u%04x"
                                     : "\\U%08x",
                       c);
        put(run, out, piece);
    }
    put(run, out, quote);
}

/* Python's repr(). */
static void print_item(struct rendering *run, GString *out, value item)
{
    if (item.kind == VALUE_STRING)
        print_quoted(run, out, item.text);
    else if (item.kind == VALUE_UNDEFINED)
        put(run, out, "Undefined");
    else
        value_print(run, out, item);
}

static void print_items(struct rendering *run, GString *out, value self, const char *brackets)
{
    rendering_write(run, out, brackets, 1);
    for (size_t i = 0; i < self.length && !run->error; i++) {
        put(run, out, i ? ", " : "");
        if (self.kind == VALUE_DICT) {
            print_item(run, out, self.items[i].items[0]);
            put(run, out, ": ");
        }
        print_item(run, out, self.kind == VALUE_DICT ? self.items[i].items[1] : self.items[i]);
    }
    put(run, out, self.kind == VALUE_TUPLE && self.length == 1 ? ",)" : brackets + 1);
}

void value_print(struct rendering *run, GString *out, value self)
{
    char digits[24];
    switch (self.kind) {
    case VALUE_ABSENT:
    case VALUE_UNDEFINED:
        break;
    case VALUE_NONE:
        put(run, out, "None");
        break;
    case VALUE_BOOLEAN:
        put(run, out, self.integer ? "True" : "False");
        break;
    case VALUE_INTEGER:
        g_snprintf(digits, sizeof digits, "%" G_GINT64_FORMAT, self.integer);
        put(run, out, digits);
        break;
    case VALUE_FLOAT:
        print_float(run, out, self.real);
        break;
    case VALUE_STRING:
        rendering_write(run, out, self.text, self.length);
        break;
    default:
        print_items(run, out, self,
                    self.kind == VALUE_LIST    ? "[]"
                    : self.kind == VALUE_TUPLE ? "()"
                                               : "{}");
    }
}

value value_text(struct rendering *run, value self)
{
    if (self.kind == VALUE_STRING && rendering_spend(run, self.length))
        return self;
    g_autoptr(GString) out = g_string_new("");
    value_print(run, out, self);
    return value_string(run, out->str, out->len);
}

/* One %-directive. */
struct field {
    bool left, zeros;
    const char *plus; /* what stands before a number that is not negative */
    int width, precision;
    char style;
};

static int scan_size(const char **at)
{
    uint64_t size = 0;
    scan_digits(at, &size);
    return (int)MIN(size, FIELD_LIMIT + 1);
}

static struct field scan_field(const char **at)
{
    struct field field = { .plus = "", .precision = -1 };
    for (; **at && strchr("-0+ ", **at); ++*at) {
        field.left |= **at == '-';
        field.zeros |= **at == '0';
        if (**at == '+' || (**at == ' ' && !*field.plus))
            field.plus = **at == '+' ? "+" : " ";
    }
    field.width = scan_size(at);
    if (**at == '.') {
        ++*at;
        field.precision = scan_size(at);
    }
    field.style = **at;
    *at += field.style != '\0';
    return field;
}

static void print_padded(struct rendering *run, GString *out, const struct field *field,
                         const char *sign, const char *body)
{
    long gap = field->width - (long)strlen(sign) - g_utf8_strlen(body, -1);
    bool zeros = field->zeros && !field->left && field->style != 's';
    g_autofree char *padding = g_strnfill((size_t)MAX(gap, 0), zeros ? '0' : ' ');
    put(run, out, field->left || zeros ? "" : padding);
    put(run, out, sign);
    put(run, out, zeros ? padding : "");
    put(run, out, body);
    put(run, out, field->left ? padding : "");
}

static void print_field(struct rendering *run, GString *out, const struct field *field, value item)
{
    char digits[FIELD_LIMIT + 320];
    if (field->style == 's') {
        const char *text = value_text(run, item).text;
        long length = g_utf8_strlen(text, -1);
        g_autofree char *body = g_utf8_substring(
            text, 0, field->precision < 0 ? length : MIN(length, field->precision));
        print_padded(run, out, field, "", body);
    } else if (!value_is_number(item)) {
        rendering_refuse(run, (char[]){ '%', field->style, '\0' }, item);
    } else if (field->style == 'd' || field->style == 'i') {
        long double whole = item.kind == VALUE_FLOAT ? truncl(item.real) : item.integer;
        g_snprintf(digits, sizeof digits, "%0*.0Lf", MAX(field->precision, 1), fabsl(whole));
        print_padded(run, out, field, whole < 0 ? "-" : field->plus, digits);
    } else {
        print_real(digits, sizeof digits, field->precision < 0 ? 6 : field->precision, field->style,
                   fabs(value_real(item)));
        print_padded(run, out, field, signbit(value_real(item)) ? "-" : field->plus, digits);
    }
}

value value_format(struct rendering *run, value format, value arguments)
{
    const value *items = arguments.kind == VALUE_TUPLE ? arguments.items : &arguments;
    size_t count = arguments.kind == VALUE_TUPLE ? arguments.length : 1, used = 0;
    g_autoptr(GString) out = g_string_new("");
    rendering_spend(run, format.length);
    for (const char *at = format.text; *at && rendering_spend(run, CONVERSION_COST);) {
        size_t plain = strcspn(at, "%");
        bool doubled = at[plain] && at[plain + 1] == '%';
        rendering_write(run, out, at, plain + doubled);
        at += plain + 2 * doubled;
        if (doubled || !*at)
            continue;
        at++;
        struct field field = scan_field(&at);
        if (!field.style || !strchr("sdifeg", field.style))
            return rendering_fail(run,
                                  "a format may hold only %%s, %%d, %%i, %%f, %%e, %%g and %%%%");
        if (MAX(field.width, field.precision) > FIELD_LIMIT)
            return rendering_fail(run, "a format's width or precision is above %d", FIELD_LIMIT);
        if (used == count)
            return rendering_fail(run, "the format needs more than %zu values", count);
        print_field(run, out, &field, items[used++]);
    }
    if (used < count)
        return rendering_fail(run, "the format takes %zu values, not %zu", used, count);
    return value_string(run, out->str, out->len);
}
