/* Draws a fraction as a bar of text. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends exactly width columns of block characters, or of ASCII. Only 0 gives an empty bar and
 * only 1 or more a full one; an unknown part gives spaces. Returns how many of the columns are
 * filled, wholly or partly. */
int bar_append(GString *out, double part, int width, bool unicode);
