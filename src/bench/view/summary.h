/* The summary that generate and submit show before they ask for confirmation. */
#pragma once

#include "bench/benchmark.h"

/* Prints a row for each series of the sorted benchmarks, and the most hours that they can use. */
bool summary_print(const GPtrArray *benchmarks, GError **error);
