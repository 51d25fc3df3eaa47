/* Splits a job script into words, as a shell or a scheduler does. Private to this directory. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define BLANKS " \t\r\v\f"
#define NAME_LETTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_"

struct word {
    char *text; /* without its quotes */
    size_t start, end;
};
void word_clear(void *word);
typedef struct word word_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(word_t, word_clear)

/* Reads the word at text[*at], which ends at a blank or at one of the stops. To a shell, $(...) and
 * `...` are part of it. False if there is none, or for an open quote; clear it all the same. */
bool word_read(const char *text, size_t *at, const char *stops, bool by_shell, struct word *word);

/* The start of the next line, or the end of the text. */
const char *line_after(const char *line);

/* Overwrites all but the line breaks with spaces. */
void blank(char *from, const char *to);
