#pragma once

#include <glib.h>
#include <stdbool.h>

/* The command `bench plot`. argv[0] is "plot"; a wrong option is ERROR_USAGE. */
bool bench_plot(char **argv, GError **error);
