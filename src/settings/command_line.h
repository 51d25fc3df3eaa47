/* Parses a command's arguments with GOption, and writes its --help. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct command_help {
    const char *name;     /* what follows "jobgauge", such as "run" or "bench plot" */
    const char *operands; /* as --help shows them; NULL if it takes none */
    const char *summary;
    const char *examples; /* a line each, with what follows the name; may be NULL */
    const char *common;   /* the options that most people need, with spaces between; may be NULL */
};

/* Takes the options out of words, whose first is skipped. --help prints and exits. Every failure is
 * ERROR_USAGE. */
bool command_line_parse(const struct command_help *help, const GOptionEntry *entries, GStrv *words,
                        GError **error);

/* Fails for an operand that the command does not take. */
bool command_line_refuse(const struct command_help *help, const char *operand, GError **error);

/* The examples as whole commands, in a new list. */
GStrv command_help_examples(const struct command_help *help);

/* Whether the option is among the common ones. */
bool command_help_is_common(const struct command_help *help, const char *option);
