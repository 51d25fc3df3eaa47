/* Splits a job script into words, as a shell or a scheduler does. Private to this directory. */
#pragma once

#include "scheduler/script/script.h"

#define BLANKS " \t\r\v\f"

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

/* Adds the option that begins with this word. True if next, which may be NULL, is its value. */
bool script_take_option(struct script *script, const struct word *word, const struct word *next,
                        bool of_step);

/* The start of the next line, or the end of the text. */
const char *line_after(const char *line);

/* What follows the prefix, if the line is a directive for the scheduler; or NULL. */
const char *script_directive(const struct script_syntax *syntax, const char *line);

/* Sets script->commands. False if the script only wraps another. */
bool script_read_commands(struct script *script, GError **error);
