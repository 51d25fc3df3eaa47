/* The methods of strings and dicts, and range(). */
#include <string.h>

#include "bench/template/builtins.h"

BUILTIN(builtin_lower)
{
    return value_take(run, g_utf8_strdown(value_text(run, self).text, -1));
}

BUILTIN(builtin_upper)
{
    return value_take(run, g_utf8_strup(value_text(run, self).text, -1));
}

BUILTIN(builtin_capitalize)
{
    const char *text = value_text(run, self).text;
    const char *rest = *text ? g_utf8_next_char(text) : text;
    g_autofree char *head = g_utf8_strup(text, rest - text), *tail = g_utf8_strdown(rest, -1);
    return value_take(run, g_strconcat(head, tail, NULL));
}

static bool is_stripped(struct rendering *run, const char *at, value characters)
{
    if (characters.kind != VALUE_STRING)
        return is_white(g_utf8_get_char(at));
    return rendering_spend(run, characters.length) &&
           g_utf8_strchr(characters.text, -1, g_utf8_get_char(at));
}

static bool is_optional_string(struct rendering *run, const char *method, value argument)
{
    if (argument.kind != VALUE_STRING && argument.kind != VALUE_ABSENT &&
        argument.kind != VALUE_NONE)
        rendering_refuse(run, method, argument);
    return !run->error;
}

static value strip_ends(struct rendering *run, value self, value characters, bool left, bool right)
{
    if (!is_optional_string(run, "strip", characters))
        return UNDEFINED;
    value text = value_text(run, self);
    const char *start = text.text, *end = start + text.length;
    while (left && start < end && is_stripped(run, start, characters))
        start = g_utf8_next_char(start);
    while (right && start < end && is_stripped(run, g_utf8_prev_char(end), characters))
        end = g_utf8_prev_char(end);
    return value_string(run, start, (size_t)(end - start));
}

BUILTIN(builtin_strip)
{
    return strip_ends(run, self, arguments[0], true, true);
}

static BUILTIN(strip_left)
{
    return strip_ends(run, self, arguments[0], true, false);
}

static BUILTIN(strip_right)
{
    return strip_ends(run, self, arguments[0], false, true);
}

/* How many times to replace or split. */
static uint64_t most_times(struct rendering *run, const char *method, value given)
{
    if (given.kind != VALUE_ABSENT && !value_is_whole(given))
        rendering_refuse(run, method, given);
    return value_is_whole(given) && given.integer >= 0 ? (uint64_t)given.integer : UINT64_MAX;
}

BUILTIN(builtin_replace)
{
    value text = value_text(run, self), old = value_text(run, arguments[0]);
    value new = value_text(run, arguments[1]);
    const char *at = text.text, *end = at + text.length, *found = at;
    g_autoptr(GString) out = g_string_new("");
    for (uint64_t left = most_times(run, "replace", arguments[2]); left && !run->error; left--) {
        if (!(found = memmem(found, (size_t)(end - found), old.text, old.length)))
            break;
        rendering_write(run, out, at, (size_t)(found - at));
        rendering_write(run, out, new.text, new.length);
        at = found + old.length;
        if (at == end)
            break;
        /* The empty string is found before each character, and at the end. */
        found = old.length ? at : g_utf8_next_char(at);
    }
    rendering_write(run, out, at, (size_t)(end - at));
    return value_string(run, out->str, out->len);
}

BUILTIN(builtin_join)
{
    value list = value_list(run, self);
    g_autoptr(GString) out = g_string_new("");
    for (size_t i = 0; i < list.length && !run->error; i++) {
        if (i)
            value_print(run, out, arguments[0]);
        value_print(run, out, list.items[i]);
    }
    return value_string(run, out->str, out->len);
}

static BUILTIN(join_with)
{
    value list = value_list(run, arguments[0]);
    for (size_t i = 0; i < list.length; i++)
        if (list.items[i].kind != VALUE_STRING)
            return rendering_refuse(run, "join", list.items[i]);
    return builtin_join(run, list, &self);
}

static const char *skip_while(const char *at, bool white)
{
    while (*at && is_white(g_utf8_get_char(at)) == white)
        at = g_utf8_next_char(at);
    return at;
}

static BUILTIN(split)
{
    value separator = arguments[0];
    bool words = separator.kind != VALUE_STRING;
    if (!is_optional_string(run, "split", separator) || !rendering_spend(run, self.length))
        return UNDEFINED;
    if (!words && !separator.length)
        return rendering_fail(run, "\"split\" cannot take an empty separator");

    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(value));
    const char *at = self.text, *end = at + self.length;
    for (uint64_t left = most_times(run, "split", arguments[1]); !run->error; left--) {
        if (words && !*(at = skip_while(at, true)))
            break;
        const char *stop = NULL;
        if (left)
            stop = words ? skip_while(at, false)
                         : memmem(at, (size_t)(end - at), separator.text, separator.length);
        value part = value_string(run, at, (size_t)((stop ?: end) - at));
        g_array_append_val(parts, part);
        if (!stop)
            break;
        at = stop + separator.length;
    }
    value *items = rendering_items(run, parts->len);
    for (size_t i = 0; items && i < parts->len; i++)
        items[i] = g_array_index(parts, value, i);
    return value_of_items(run, VALUE_LIST, items, parts->len);
}

static value has_end(struct rendering *run, value self, value ends, bool at_start)
{
    const value *choices = ends.kind == VALUE_TUPLE ? ends.items : &ends;
    for (size_t i = 0; i < (ends.kind == VALUE_TUPLE ? ends.length : 1); i++) {
        value end = choices[i];
        if (end.kind != VALUE_STRING || !rendering_spend(run, end.length))
            return rendering_refuse(run, at_start ? "startswith" : "endswith", end);
        if (end.length <= self.length &&
            memcmp(self.text + (at_start ? 0 : self.length - end.length), end.text, end.length) ==
                0)
            return value_boolean(true);
    }
    return value_boolean(false);
}

static BUILTIN(starts_with)
{
    return has_end(run, self, arguments[0], true);
}

static BUILTIN(ends_with)
{
    return has_end(run, self, arguments[0], false);
}

static BUILTIN(dict_get)
{
    const value *pair = value_find(run, self, arguments[0]);
    return pair ? pair->items[1] : value_or(arguments[1], (value){ .kind = VALUE_NONE });
}

static BUILTIN(dict_items)
{
    self.kind = VALUE_LIST;
    return self;
}

BUILTIN(builtin_list)
{
    return value_list(run, self);
}

static BUILTIN(dict_values)
{
    value *items = rendering_items(run, self.length);
    for (size_t i = 0; items && i < self.length; i++)
        items[i] = self.items[i].items[1];
    return value_of_items(run, VALUE_LIST, items, self.length);
}

const struct builtin template_methods[] = {
    { "capitalize", .call = builtin_capitalize, .receiver = VALUE_STRING },
    { "endswith", .call = ends_with, 1, { "suffix" }, VALUE_STRING },
    { "join", .call = join_with, 1, { "iterable" }, VALUE_STRING },
    { "lower", .call = builtin_lower, .receiver = VALUE_STRING },
    { "lstrip", .call = strip_left, 0, { "chars" }, VALUE_STRING },
    { "replace", .call = builtin_replace, 2, { "old", "new", "count" }, VALUE_STRING },
    { "rstrip", .call = strip_right, 0, { "chars" }, VALUE_STRING },
    { "split", .call = split, 0, { "sep", "maxsplit" }, VALUE_STRING },
    { "startswith", .call = starts_with, 1, { "prefix" }, VALUE_STRING },
    { "strip", .call = builtin_strip, 0, { "chars" }, VALUE_STRING },
    { "upper", .call = builtin_upper, .receiver = VALUE_STRING },
    { "get", .call = dict_get, 1, { "key", "default" }, VALUE_DICT },
    { "items", .call = dict_items, .receiver = VALUE_DICT },
    { "keys", .call = builtin_list, .receiver = VALUE_DICT },
    { "values", .call = dict_values, .receiver = VALUE_DICT },
    { NULL },
};

static BUILTIN(range)
{
    for (int i = 0; i < 3; i++)
        if (arguments[i].kind != VALUE_ABSENT && !value_is_whole(arguments[i]))
            return rendering_refuse(run, "range", arguments[i]);
    bool from_zero = arguments[1].kind == VALUE_ABSENT;
    __int128 start = from_zero ? 0 : arguments[0].integer, stop = arguments[!from_zero].integer;
    __int128 step = value_or(arguments[2], value_integer(1)).integer;
    if (!step)
        return rendering_fail(run, "a range's step is zero");
    size_t count = (size_t)MAX((stop - start + step - (step < 0 ? -1 : 1)) / step, 0);
    value *items = rendering_items(run, count);
    for (size_t i = 0; items && i < count; i++)
        items[i] = value_integer((int64_t)(start + step * i));
    return value_of_items(run, VALUE_LIST, items, count);
}

const struct builtin template_functions[] = {
    { "range", .call = range, 1, { "start", "stop", "step" } },
    { NULL },
};
