/* Writes the cells of a CSV file. The caller writes the commas and the line ends. */
#pragma once

#include <glib.h>

/* Quotes the text where it needs that. Text that a spreadsheet would run as a formula gets an
 * apostrophe in front. NULL is an empty cell. */
void csv_append_text(GString *out, const char *text);

/* Up to 15 digits, with a decimal point in any locale. Unknown is an empty cell. */
void csv_append_number(GString *out, double value);
