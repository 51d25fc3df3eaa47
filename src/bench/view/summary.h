#pragma once

#include "bench/benchmark.h"

/* Prints what sorted benchmarks will run, a row for each series, and the hours at stake. */
bool summary_print(const GPtrArray *benchmarks, GError **error);
