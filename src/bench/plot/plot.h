/* "bench plot": draws results from CSV files or benchmark folders. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "settings/command_line.h"

extern const struct command_help bench_plot_help;

/* The command `bench plot`. argv[0] is "plot"; a wrong option is ERROR_USAGE. */
bool bench_plot(char **argv, GError **error);
