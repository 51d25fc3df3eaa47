#include "term/bar.h"

#include "util/number.h"

struct glyphs {
    int steps;             /* in one column */
    const char *filled[9]; /* by how many of them are filled */
};

static const struct glyphs blocks = { 8, { "·", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" } };
static const struct glyphs ascii = { 1, { ".", "#" } };

static int steps_filled(double part, int steps)
{
    if (!known(part) || part <= 0)
        return 0;
    return part >= 1 ? steps : (int)fmin(fmax(round(part * steps), 1), steps - 1);
}

int bar_append(GString *out, double part, int width, bool unicode)
{
    if (width <= 0)
        return 0;
    const struct glyphs *glyphs = unicode ? &blocks : &ascii;
    int filled = steps_filled(part, width * glyphs->steps);
    for (int column = 0; column < width; column++) {
        int here = CLAMP(filled - column * glyphs->steps, 0, glyphs->steps);
        g_string_append(out, known(part) ? glyphs->filled[here] : " ");
    }
    return (filled + glyphs->steps - 1) / glyphs->steps;
}
