/* Parses the bench commands' options, which are MDBenchmark's, and asks for confirmation. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "settings/command_line.h"
#include "util/text.h"

/* Values are declared as file names, so that GOption does not convert them from the locale. */
#define ARGUMENT(type, name, letter, flags, place, placeholder, help)                              \
    {                                                                                              \
        name, letter, flags, G_OPTION_ARG_##type, place, help, placeholder                         \
    }
#define FLAG_ARGUMENT(name, letter, place, help) ARGUMENT(NONE, name, letter, 0, place, NULL, help)
#define OFF_ARGUMENT(name, place, help)                                                            \
    ARGUMENT(NONE, name, 0, G_OPTION_FLAG_REVERSE, place, NULL, help)
#define NUMBER_ARGUMENT(name, place, help) ARGUMENT(INT, name, 0, 0, place, "N", help)
#define TEXT_ARGUMENT(name, letter, ...) ARGUMENT(FILENAME, name, letter, 0, __VA_ARGS__)
#define LIST_ARGUMENT(name, letter, ...) ARGUMENT(FILENAME_ARRAY, name, letter, 0, __VA_ARGS__)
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
