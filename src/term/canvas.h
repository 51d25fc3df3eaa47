/* Lays out a screenful of styled text in memory, independently of any terminal. All text goes
 * through text_clean, and what falls outside is cut off. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "term/width.h"

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_HEADING,
    STYLE_CHOSEN, /* the heading that rows are sorted by */
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_ALERT,
    STYLE_COUNT
};

struct canvas_span {
    int row, column;
    enum style style;
    char *text;
};

struct canvas {
    int width, height;
    bool unicode;
    int row, column; /* where the next text goes */
    GArray *spans;   /* of struct canvas_span; a later one covers an earlier one */
};

void canvas_init(struct canvas *canvas, int width, int height, bool unicode);
void canvas_clear(struct canvas *canvas);

void canvas_move(struct canvas *canvas, int row, int column);
void canvas_next_row(struct canvas *canvas);

/* Columns left in this row. */
int canvas_room(const struct canvas *canvas);

void canvas_write(struct canvas *canvas, enum style style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Takes exactly width columns. Longer text is cut, with a mark that says so. */
void canvas_field(struct canvas *canvas, enum style style, const char *text, int width,
                  enum align align);

void canvas_bar(struct canvas *canvas, enum style style, double part, int width);
