/* The summary that generate and submit show, and the request for confirmation. */
#pragma once

#include "bench/benchmark.h"

/* Prints a row for each series of the sorted benchmarks, and the most hours that they can use. */
bool summary_print(const GPtrArray *benchmarks, GError **error);

/* Asks a yes-or-no question on standard output. Any answer but yes sets the error. */
bool confirm(const char *question, GError **error);
