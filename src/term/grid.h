/* Draws rows under headings. One description of the columns serves both the live screen, where they
 * shrink or are dropped to fit its width, and plain text, where all are shown in full. */
#pragma once

#include "model/metric.h"
#include "term/canvas.h"
#include "util/units.h"

#define GRID_TEXT_SIZE 260

/* Empty text stands for "does not apply", and "-" for "unknown". */
struct cell {
    char text[GRID_TEXT_SIZE];
    struct short_text whole; /* what text is a part of */
    double part;             /* for the bar */
    enum style style;        /* of the bar if there is one, else of the text */
    bool dull;               /* printed, but left blank on the screen */
};

struct grid_column {
    void (*fill)(const void *row, struct cell *cell); /* NULL ends the table */
    const char *heading;                              /* NULL for the metric's */
    const struct metric *metric;
    const struct metric *whole; /* for a column such as MEMORY/LIMIT */
    enum align align;
    bool bar;
    bool optional; /* left off the screen while all its cells are empty */
    bool extra;    /* left off all but wide screens */
    int rank;      /* the highest is dropped first */
    int least;     /* text may be cut to this width; 0 if never */
};

struct grid {
    const struct grid_column *columns;
    const GArray *rows;
    const struct grid_column *sorted_by; /* or NULL */
};

/* Draws the headings and up to count rows from first on, and moves below them. */
void grid_draw(const struct grid *grid, unsigned first, unsigned count, struct canvas *canvas);

void grid_write(const struct grid *grid, GString *out);

/* A value as people read it, in the metric's unit; "-" if unknown. */
struct short_text metric_text(const struct metric *metric, double value);

/* NULL is unknown. */
void cell_set(struct cell *cell, const char *text);
void cell_set_value(struct cell *cell, const struct metric *metric, double value);
void cell_set_part(struct cell *cell, const struct metric *metric, double value, double whole);

/* For something that must not run out: good, then a warning, then an alert as it fills up. */
enum style style_of_fullness(double part);
