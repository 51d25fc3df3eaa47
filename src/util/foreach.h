/* Loops over GLib's arrays. The array must not grow or shrink inside the loop. */
#pragma once

#include <glib.h>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name to declare

/* Declares `type *item`, which is each pointer of a GPtrArray in turn. */
#define POINTERS_FOREACH(type, item, array)                                                        \
    for (type * item, *const *item##_at = (void *)(array)->pdata;                                  \
         item##_at && (void **)item##_at < (array)->pdata + (array)->len &&                        \
         (item = *item##_at, TRUE);                                                                \
         item##_at++)

/* Declares `type *item`, which points to each element of a GArray in turn. */
#define ELEMENTS_FOREACH(type, item, array)                                                        \
    for (type *item = (void *)(array)->data; item && item < (type *)(array)->data + (array)->len;  \
         item++)

// NOLINTEND(bugprone-macro-parentheses)
