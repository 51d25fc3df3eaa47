/* Small string helpers, and the cleaning of untrusted text. */
#pragma once

#include <stddef.h>

/* What some editors put at the start of a UTF-8 file. */
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* A new copy of untrusted bytes as one line of valid UTF-8, cut between characters at limit bytes.
 * Tabs and line breaks become spaces; invalid bytes, other control characters and those that
 * reorder text become U+FFFD. NULL gives NULL. */
char *text_clean(const char *bytes, size_t limit);

/* What follows prefix in text, or NULL if text does not begin with it. */
const char *text_after(const char *text, const char *prefix);

/* The last component of a path, without a copy. */
const char *text_last_component(const char *path);

/* The ending of an English noun for this many. */
static inline const char *plural(double count)
{
    return count == 1 ? "" : "s";
}
