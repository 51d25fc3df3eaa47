/* A page is a canvas of any length that is printed to a stream, and not drawn on a screen. */
#pragma once

#include <stdio.h>

#include "term/canvas.h"

/* COLUMNS, or else the width of the stream's terminal; 0 if there is neither. */
int page_width(FILE *stream);

void page_init(struct canvas *page, int width);

/* Writes text from the present column on, and wraps it to that column. Ends on a new row. */
void page_paragraph(struct canvas *page, enum style style, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Appends the rows, in colour if the stream is a terminal that wants it, and clears the page. */
void page_finish(struct canvas *page, FILE *stream, GString *out);

/* How a job's state stands out. */
enum style style_of_state(const char *state);
