/* Measures text in terminal columns. All text here must be valid UTF-8. */
#pragma once

#include <stddef.h>

enum align { ALIGN_LEFT, ALIGN_RIGHT };

/* How many columns the text takes. */
int width_of(const char *text);

/* The length in bytes of the longest beginning of text that fits in so many columns. */
size_t width_prefix(const char *text, int columns);
