/* The results of all benchmarks below a folder. */
#pragma once

#include <glib.h>

/* The CSV that "analyze --save-csv" writes. Fails if the folder holds no benchmark. */
GString *bench_results_csv(const char *directory, GError **error);
