#include "scheduler/hosts.h"

#include <string.h>

#include "util/number.h"

#define NAME_LIMIT 255

bool hosts_same(const char *a, const char *b)
{
    size_t shorter = MIN(strlen(a), strlen(b));
    if (g_ascii_strncasecmp(a, b, shorter) != 0)
        return false;
    return a[shorter] == b[shorter] || a[shorter] == '.' || b[shorter] == '.';
}

GStrv split_outer_commas(const char *text)
{
    GPtrArray *items = g_ptr_array_new();
    int depth = 0;
    for (const char *start = text, *at = text;; at++) {
        depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
        if (*at && (*at != ',' || depth > 0))
            continue;
        if (at > start)
            g_ptr_array_add(items, g_strndup(start, at - start));
        if (!*at)
            break;
        start = at + 1;
    }
    g_ptr_array_add(items, NULL);
    return (GStrv)g_ptr_array_free(items, FALSE);
}

/* Adds every name that begins with name and goes on as pattern says. */
// NOLINTNEXTLINE(misc-no-recursion): each level lengthens name, which has a limit
static bool expand(GString *name, const char *pattern, GPtrArray *names)
{
    size_t plain = strcspn(pattern, "[]");
    if (name->len + plain > NAME_LIMIT || names->len >= HOSTS_LIMIT || pattern[plain] == ']')
        return false;
    g_string_append_len(name, pattern, (gssize)plain);
    if (!pattern[plain]) {
        g_ptr_array_add(names, g_strdup(name->str));
        return true;
    }
    const char *at = pattern + plain, *close = strchr(at, ']');
    size_t stem = name->len;
    while (close && at < close && (at == pattern + plain || *at == ',')) {
        const char *digits = ++at;
        uint64_t first;
        if (!scan_digits(&at, &first) || at - digits > NAME_LIMIT)
            return false;
        int width = (int)(at - digits);
        uint64_t last = first;
        if (*at == '-' && (at++, !scan_digits(&at, &last) || last < first || last == UINT64_MAX))
            return false;
        for (uint64_t number = first; number <= last; number++) {
            g_string_append_printf(g_string_truncate(name, stem), "%0*" G_GUINT64_FORMAT, width,
                                   number);
            if (!expand(name, close + 1, names))
                return false;
        }
    }
    return at == close;
}

GPtrArray *hosts_expand(const char *list)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) name = g_string_new(NULL);
    g_auto(GStrv) patterns = split_outer_commas(list);
    for (char **pattern = patterns; *pattern; pattern++)
        if (!expand(g_string_truncate(name, 0), *pattern, names))
            return NULL;
    return g_steal_pointer(&names);
}

bool hosts_contain(const char *list, const char *host)
{
    g_autoptr(GPtrArray) names = hosts_expand(list);
    for (unsigned i = 0; names && i < names->len; i++)
        if (hosts_same(names->pdata[i], host))
            return true;
    return false;
}
