/* Draws text, lines and markers with cairo. Lengths are in points, and y grows downwards. Nothing
 * is transparent, since cairo would then rasterize a PostScript page. */
#pragma once

#include <cairo.h>
#include <glib.h>
#include <stdbool.h>

#define INK_TEXT 0x1a1a1a
#define INK_FRAME 0x555555
#define INK_GRID 0xe4e4e4

enum pen_align { PEN_LEFT, PEN_CENTRE, PEN_RIGHT };

unsigned pen_series_colour(guint series);

/* strength is 1 for the colour itself, and 0 for white. */
void pen_colour(cairo_t *cr, unsigned rgb, double strength);

void pen_font(cairo_t *cr, double size, bool bold);
double pen_text_width(cairo_t *cr, const char *text);

/* One line whose digits are centred on y. */
void pen_text(cairo_t *cr, double x, double y, enum pen_align align, const char *text);

/* Text broken into lines no wider than width, from top down. Both return its height. */
double pen_paragraph(cairo_t *cr, double x, double top, double width, enum pen_align align,
                     const char *text);
double pen_paragraph_height(cairo_t *cr, double width, const char *text);

void pen_line(cairo_t *cr, double x1, double y1, double x2, double y2, double width);
void pen_dashes(cairo_t *cr, bool on);
void pen_whisker(cairo_t *cr, double x1, double y1, double x2, double y2);

/* Series differ in shape as well as colour, so a grey print can be read. */
void pen_marker(cairo_t *cr, guint series, double x, double y, double radius);
