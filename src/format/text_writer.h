/* Writes Prometheus's text format. A scrape is thousands of lines, and printf would be most of its
 * cost, so lines are put together from prepared pieces and the digits are written here. */
#pragma once

#include <glib.h>

#include "model/metric.h"

/* Appends name="value" to a list of labels, with a comma if it is not the first. */
void labels_append(GString *labels, const char *name, const char *value);

/* Writes the series of one row of a metric table. */
struct series_writer {
    GString *out;
    const char *prefix;
    const struct metric *family; /* its first row */
    const struct metric *row;
    gboolean announced; /* HELP and TYPE come with a family's first series */
    char opening[160];
    size_t opening_length;
};

/* Moves on to a row. Give the rows of a table in their order. */
void series_begin(struct series_writer *writer, const struct metric *row);

/* One line, unless the value is unknown. labels may be NULL. */
void series_write(struct series_writer *writer, const GString *labels, double value);

/* Writes value with at most the given decimals and no trailing zeros; returns the end. */
#define NUMBER_TEXT_SIZE 32
char *write_number(char *at, double value, int decimals);
