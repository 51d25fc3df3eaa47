/* A table in a frame, as MDBenchmark prints them. */
#pragma once

#include <glib.h>

enum box_style {
    BOX_NUMBER = 1, /* aligned right */
    BOX_FOLD = 2,   /* said once, above the table, if it is the same in all rows */
};

typedef struct box box;
box *box_new(void);
void box_free(box *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(box, box_free)

/* Adds a column's next cell; the first one makes the column. The text is cleaned for a terminal.
 * NULL shows as "-", and a column of nothing else is left out. */
void box_add(box *self, const char *heading, enum box_style style, const char *text);

/* 0 is unknown. */
void box_add_count(box *self, const char *heading, enum box_style style, double count);
void box_add_flag(box *self, const char *heading, enum box_style style, gboolean flag);

void box_write(const box *self, GString *out);
