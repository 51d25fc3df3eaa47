#include "util/number.h"

#include <glib.h>
#include <string.h>

#define RANGE_LIMIT (1U << 20)

bool scan_digits(const char **text, uint64_t *value)
{
    const char *at = *text;
    uint64_t sum = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    if (at == *text)
        return false;
    *text = at;
    *value = sum;
    return true;
}

static bool ends_word(char c)
{
    return c == '\0' || g_ascii_isspace(c);
}

double parse_count(const char *text)
{
    uint64_t value;
    return text && scan_digits(&text, &value) && ends_word(*text) ? (double)value : UNKNOWN;
}

double parse_keyed_count(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; at && (at = strstr(at, key)); at += length) {
        const char *rest = at + length + (at[length] == ':');
        if ((at == text || at[-1] == '\n') && (*rest == ' ' || *rest == '\t')) {
            while (*rest == ' ' || *rest == '\t')
                rest++;
            return parse_count(rest);
        }
    }
    return UNKNOWN;
}

static double walk_ranges(const char *text, void (*visit)(unsigned, unsigned, void *), void *data)
{
    for (double count = 0;; text++) {
        uint64_t first;
        if (!scan_digits(&text, &first))
            return UNKNOWN;
        uint64_t last = first;
        if (*text == '-') {
            text++;
            if (!scan_digits(&text, &last))
                return UNKNOWN;
        }
        if (last < first || last >= RANGE_LIMIT)
            return UNKNOWN;
        count += (double)(last - first + 1);
        if (visit)
            visit((unsigned)first, (unsigned)last, data);
        if (*text != ',')
            return ends_word(*text) ? count : UNKNOWN;
    }
}

double parse_ranges(const char *text, void (*visit)(unsigned first, unsigned last, void *data),
                    void *data)
{
    if (!text)
        return UNKNOWN;
    double count = walk_ranges(text, NULL, NULL);
    return known(count) && visit ? walk_ranges(text, visit, data) : count;
}
