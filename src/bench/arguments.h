/* Parses the bench commands' options, which are MDBenchmark's, and asks for confirmation. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "settings/command_line.h"
#include "util/text.h"

/* Values are declared as file names, so that GOption does not convert them from the locale. */
#define FLAG_ARGUMENT(name, letter, place, help)                                                   \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_NONE, place, help, NULL                                      \
    }
#define OFF_ARGUMENT(name, place, help)                                                            \
    {                                                                                              \
        name, 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, place, help, NULL                       \
    }
#define TEXT_ARGUMENT(name, letter, place, placeholder, help)                                      \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME, place, help, placeholder                           \
    }
#define LIST_ARGUMENT(name, letter, place, placeholder, help)                                      \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, place, help, placeholder                     \
    }
#define DIRECTORY_ARGUMENT(place)                                                                  \
    TEXT_ARGUMENT("directory", 'd', place, "DIR", "Look for benchmarks below this folder (.)")
#define YES_ARGUMENT(place) FLAG_ARGUMENT("yes", 'y', place, "Do not ask")

/* argv[0] is skipped. --help prints and exits. Every failure is ERROR_USAGE. */
bool arguments_parse(char **argv, const struct command_help *help, const GOptionEntry *entries,
                     GError **error);

/* Frees the texts and lists that the entries point to. */
void arguments_clear(const GOptionEntry *entries);

/* A whole number within the bounds. NULL for text leaves *value alone. */
bool argument_integer(const char *option, const char *text, int least, int most, int *value,
                      GError **error);

/* The distinct numbers of a repeated option, in rising order; commas also separate them. */
GArray *argument_integers(const char *option, char **texts, int least, int most, GError **error);

/* Asks a yes-or-no question on standard output. Any answer but yes sets the error. */
bool confirm(const char *question, GError **error);
