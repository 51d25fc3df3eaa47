/* Sets and reports errors. A message names what failed and, where there is one, the fix. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { EXIT_USAGE = 2 };

#define JOBGAUGE_ERROR g_quark_from_static_string("jobgauge")
enum error_code { ERROR_FAILED, ERROR_USAGE, ERROR_NOT_FOUND, ERROR_TIMEOUT, ERROR_TOO_LARGE };

/* Both set *error and return false. */
bool fail_as(GError **error, enum error_code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
#define fail_with(error, ...) fail_as(error, ERROR_FAILED, __VA_ARGS__)

/* The same for a function that returns a pointer: both give NULL. */
#define fail_null_as(...) (fail_as(__VA_ARGS__), NULL)
#define fail_null(...) (fail_with(__VA_ARGS__), NULL)

static inline bool error_is(const GError *error, enum error_code code)
{
    return g_error_matches(error, JOBGAUGE_ERROR, (int)code);
}

/* Prints the error on standard error and returns the exit status for it. */
int error_report(const GError *error);
