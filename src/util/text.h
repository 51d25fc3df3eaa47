/* Small string helpers, and the cleaning of untrusted text. */
#pragma once

#include <glib.h>

/* What some editors put at the start of a UTF-8 file. */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* A list of texts that ends with NULL. */
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* In a function like printf: its format with its further arguments, as a new string. */
#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = g_strdup_vprintf(format, arguments);                                     \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

/* A new copy of untrusted bytes as one line of valid UTF-8, cut between characters at limit bytes.
 * Tabs and line breaks become spaces; invalid bytes, other control characters and those that
 * reorder text become U+FFFD. NULL gives NULL. */
char *text_clean(const char *bytes, size_t limit);

/* What follows prefix in text, or NULL if text does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* The place of a word in a list that ends with NULL, in any letter case; or -1. */
int text_index_in(const char *const *words, const char *word);

/* The last component of a path, without a copy. */
const char *text_last_component(const char *path);

/* The ending of an English noun for this many. */
static inline const char *plural(double count)
{
    return count == 1 ? "" : "s";
}
