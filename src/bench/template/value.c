#include "bench/template/value.h"

#include <math.h>
#include <string.h>

#include "bench/template/template.h"
#include "util/error.h"
#include "util/text.h"

#define STEP_COST 16

value rendering_fail(struct rendering *run, const char *format, ...)
{
    if (run->error)
        return UNDEFINED;
    g_autofree char *message = FORMATTED(format);
    fail_with(&run->error, "line %d: %s", run->line, message);
    return UNDEFINED;
}

value rendering_refuse(struct rendering *run, const char *what, value culprit)
{
    if (culprit.kind == VALUE_UNDEFINED && culprit.text)
        return rendering_fail(run, "\"%.60s\" is undefined", culprit.text);
    return rendering_fail(run, "\"%s\" cannot take %s", what, value_kind_name(culprit));
}

bool rendering_spend(struct rendering *run, size_t bytes)
{
    if (bytes > run->work || run->work - bytes < STEP_COST)
        rendering_fail(run, "the template does too much work; shorten its loops, lists or strings");
    else
        run->work -= bytes + STEP_COST;
    return !run->error;
}

static void *allocate(struct rendering *run, size_t count, size_t size)
{
    enum { ALLOCATOR_OVERHEAD = 32 };
    if (!rendering_spend(run, MIN(count, run->work) * size + ALLOCATOR_OVERHEAD))
        return NULL;
    void *memory = g_malloc0_n(MAX(count, 1), size);
    g_ptr_array_add(run->memory, memory);
    return memory;
}

value *rendering_items(struct rendering *run, size_t count)
{
    return allocate(run, count, sizeof(value));
}

void rendering_write(struct rendering *run, GString *out, const char *text, size_t length)
{
    if (out->len + length > TEMPLATE_OUTPUT_LIMIT)
        rendering_fail(run, "the rendered text is larger than %d MiB", TEMPLATE_OUTPUT_LIMIT >> 20);
    else if (rendering_spend(run, length))
        g_string_append_len(out, text, (gssize)length);
}

value value_float(struct rendering *run, double real)
{
    if (!isfinite(real))
        return rendering_fail(run, "the result is too large, or not a real number");
    return (value){ .kind = VALUE_FLOAT, .real = real };
}

value value_string(struct rendering *run, const char *text, size_t length)
{
    char *copy = allocate(run, length + 1, 1);
    if (!copy)
        return (value){ .kind = VALUE_STRING, .text = "" };
    memcpy(copy, text, length);
    return (value){ .kind = VALUE_STRING, .text = copy, .length = length };
}

value value_take(struct rendering *run, char *text)
{
    value copy = value_string(run, text, strlen(text));
    g_free(text);
    return copy;
}

value value_of_items(struct rendering *run, enum value_kind kind, const value *items, size_t count)
{
    int depth = 0;
    for (size_t i = 0; items && i < count; i++)
        depth = MAX(depth, items[i].depth);
    if (depth >= TEMPLATE_DEPTH_LIMIT)
        rendering_fail(run, "a list is nested more than %d levels deep", TEMPLATE_DEPTH_LIMIT);
    return (value){
        .kind = kind, .items = items, .length = run->error ? 0 : count, .depth = depth + 1
    };
}

value value_pair(struct rendering *run, value key, value item)
{
    value *pair = rendering_items(run, 2);
    if (pair) {
        pair[0] = key;
        pair[1] = item;
    }
    return value_of_items(run, VALUE_TUPLE, pair, 2);
}

const char *value_kind_name(value self)
{
    static const char *const names[] = {
        [VALUE_ABSENT] = "nothing",     [VALUE_UNDEFINED] = "an undefined value",
        [VALUE_NONE] = "none",          [VALUE_BOOLEAN] = "a boolean",
        [VALUE_INTEGER] = "an integer", [VALUE_FLOAT] = "a float",
        [VALUE_STRING] = "a string",    [VALUE_LIST] = "a list",
        [VALUE_TUPLE] = "a tuple",      [VALUE_DICT] = "a dict",
    };
    return names[self.kind];
}

bool value_truth(value self)
{
    return value_is_number(self) ? value_real(self) != 0 : self.length > 0;
}

static int compare_exactly(value a, value b)
{
    /* A long double holds every integer exactly. */
    long double x = a.kind == VALUE_FLOAT ? a.real : (long double)a.integer;
    long double y = b.kind == VALUE_FLOAT ? b.real : (long double)b.integer;
    return (x > y) - (x < y);
}

static bool holds_pair(struct rendering *run, value dict, value pair)
{
    const value *found = value_find(run, dict, pair.items[0]);
    return found && value_equal(run, found->items[1], pair.items[1]);
}

bool value_equal(struct rendering *run, value a, value b)
{
    if (!rendering_spend(run, MIN(a.length, b.length)))
        return false;
    if (value_is_number(a) && value_is_number(b))
        return compare_exactly(a, b) == 0;
    if (a.kind != b.kind || a.length != b.length)
        return false;
    if (a.kind == VALUE_STRING)
        return g_str_equal(a.text, b.text);
    for (size_t i = 0; i < a.length; i++)
        if (a.kind == VALUE_DICT ? !holds_pair(run, b, a.items[i])
                                 : !value_equal(run, a.items[i], b.items[i]))
            return false;
    return true;
}

int value_compare(struct rendering *run, value a, value b)
{
    if (!rendering_spend(run, MIN(a.length, b.length)))
        return 0;
    if (value_is_number(a) && value_is_number(b))
        return compare_exactly(a, b);
    if (a.kind == VALUE_STRING && b.kind == VALUE_STRING)
        return strcmp(a.text, b.text);
    if (a.kind == b.kind && value_is_sequence(a)) {
        for (size_t i = 0; i < a.length && i < b.length; i++)
            if (!value_equal(run, a.items[i], b.items[i]))
                return value_compare(run, a.items[i], b.items[i]);
        return compare_numbers((double)a.length, (double)b.length);
    }
    if (a.kind == VALUE_UNDEFINED || b.kind == VALUE_UNDEFINED)
        rendering_refuse(run, "<", a.kind == VALUE_UNDEFINED ? a : b);
    rendering_fail(run, "cannot compare %s with %s", value_kind_name(a), value_kind_name(b));
    return 0;
}

value value_list(struct rendering *run, value self)
{
    if (value_is_sequence(self) && rendering_spend(run, self.length)) {
        self.kind = VALUE_LIST;
        return self;
    }
    if (self.kind == VALUE_NONE || value_is_number(self))
        rendering_fail(run, "%s has no items", value_kind_name(self));

    size_t count = self.length;
    if (self.kind == VALUE_STRING && !run->error)
        count = (size_t)g_utf8_strlen(self.text, -1);
    value *items = rendering_items(run, count);
    const char *at = self.text;
    for (size_t i = 0; items && i < count && !run->error; i++) {
        if (self.kind == VALUE_DICT) {
            items[i] = self.items[i].items[0];
        } else {
            items[i] = value_string(run, at, (size_t)(g_utf8_next_char(at) - at));
            at += items[i].length;
        }
    }
    return value_of_items(run, VALUE_LIST, items, count);
}

const value *value_find(struct rendering *run, value dict, value key)
{
    if (key.kind == VALUE_LIST || key.kind == VALUE_DICT)
        rendering_fail(run, "%s cannot be a key", value_kind_name(key));
    for (size_t i = 0; i < dict.length && !run->error; i++)
        if (value_equal(run, dict.items[i].items[0], key))
            return &dict.items[i];
    return NULL;
}
