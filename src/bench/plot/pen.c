#include "bench/plot/pen.h"

#include <math.h>
#include <string.h>

#define LINE_SPACING 1.3

#ifdef __SANITIZE_ADDRESS__
/* fontconfig keeps its settings behind offsets, not pointers, which looks like a leak. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libfontconfig";
}
#endif

/* The first six are Okabe and Ito's, which colour-blind readers can tell apart. */
static const unsigned colours[] = { 0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00,
                                    0x56b4e9, 0x333333, 0x7b3fa0, 0x8c8c1a, 0x9c2038 };

unsigned pen_series_colour(guint series)
{
    return colours[series % G_N_ELEMENTS(colours)];
}

void pen_colour(cairo_t *cr, unsigned rgb, double strength)
{
    double parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = 1 - strength * (1 - (rgb >> (16 - 8 * i) & 0xff) / 255.0);
    cairo_set_source_rgb(cr, parts[0], parts[1], parts[2]);
}

void pen_font(cairo_t *cr, double size, bool bold)
{
    /* Without hinting, text takes the same room in every format and at every resolution. */
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
    cairo_set_font_options(cr, options);
    cairo_font_options_destroy(options);
    cairo_select_font_face(cr, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cr, size);
    pen_colour(cr, INK_TEXT, 1);
}

static double font_size(cairo_t *cr)
{
    cairo_matrix_t matrix;
    cairo_get_font_matrix(cr, &matrix);
    return matrix.yy;
}

double pen_text_width(cairo_t *cr, const char *text)
{
    cairo_text_extents_t extents;
    cairo_text_extents(cr, text, &extents);
    return extents.x_advance;
}

void pen_text(cairo_t *cr, double x, double y, enum pen_align align, const char *text)
{
    cairo_move_to(cr, x - pen_text_width(cr, text) * align / 2, y + 0.36 * font_size(cr));
    cairo_show_text(cr, text);
    cairo_new_path(cr);
}

/* Where the first line ends: after a phrase if that fills half of it, else after a word or a part
 * of a name, else anywhere. */
static const char *line_end(cairo_t *cr, const char *text, double width)
{
    const char *at = text, *phrase = NULL, *word = NULL;
    for (double used = 0; *at; at = g_utf8_next_char(at)) {
        char character[8] = { 0 };
        g_utf8_strncpy(character, at, 1);
        used += pen_text_width(cr, character);
        if (used > width + 0.01 && at > text)
            return phrase ?: word ?: at;
        if (*at == ',' && at[1] == ' ' && used > width / 2)
            phrase = at + 1;
        if (strchr(" /-_+", *at) && used > width / 3)
            word = at + (*at != ' ');
    }
    return at;
}

double pen_paragraph(cairo_t *cr, double x, double top, double width, enum pen_align align,
                     const char *text)
{
    double height = 0, step = LINE_SPACING * font_size(cr);
    while (*text) {
        const char *end = line_end(cr, text, width);
        g_autofree char *line = g_strndup(text, (size_t)(end - text));
        pen_text(cr, x, top + height + step / 2, align, line);
        text = end + strspn(end, " ");
        height += step;
    }
    return height;
}

double pen_paragraph_height(cairo_t *cr, double width, const char *text)
{
    int lines = 0;
    for (; *text; text += strspn(text, " "), lines++)
        text = line_end(cr, text, width);
    return lines * LINE_SPACING * font_size(cr);
}

void pen_line(cairo_t *cr, double x1, double y1, double x2, double y2, double width)
{
    cairo_set_line_width(cr, width);
    cairo_move_to(cr, x1, y1);
    cairo_line_to(cr, x2, y2);
    cairo_stroke(cr);
}

void pen_dashes(cairo_t *cr, bool on)
{
    cairo_set_dash(cr, (const double[]){ 6, 4 }, on ? 2 : 0, 0);
}

void pen_whisker(cairo_t *cr, double x1, double y1, double x2, double y2)
{
    double dx = x1 == x2 ? 5 : 0, dy = x1 == x2 ? 0 : 4;
    pen_line(cr, x1, y1, x2, y2, 1.2);
    pen_line(cr, x1 - dx, y1 - dy, x1 + dx, y1 + dy, 1.2);
    pen_line(cr, x2 - dx, y2 - dy, x2 + dx, y2 + dy, 1.2);
}

void pen_marker(cairo_t *cr, guint series, double x, double y, double radius)
{
    /* Regular polygons, scaled to look equally large. The first is a circle. */
    static const struct {
        int corners;
        double turn, scale;
    } shapes[] = { { 0, 0, 1 },   { 4, 0.5, 1.25 }, { 3, 0, 1.35 },
                   { 4, 0, 1.3 }, { 3, 0.5, 1.35 }, { 3, 0.25, 1.35 } };
    guint count = G_N_ELEMENTS(shapes);
    guint style = (series % G_N_ELEMENTS(colours) + series / G_N_ELEMENTS(colours)) % (2 * count);
    int corners = shapes[style % count].corners;
    radius *= shapes[style % count].scale;
    if (!corners)
        cairo_arc(cr, x, y, radius, 0, 2 * G_PI);
    for (int i = 0; i < corners; i++) {
        double angle = 2 * G_PI * (i + shapes[style % count].turn) / corners;
        cairo_line_to(cr, x + radius * sin(angle), y - radius * cos(angle));
    }
    cairo_close_path(cr);
    pen_colour(cr, pen_series_colour(series), style < count);
    cairo_fill_preserve(cr);
    pen_colour(cr, pen_series_colour(series), 1);
    cairo_set_line_width(cr, 1.3);
    cairo_stroke(cr);
}
