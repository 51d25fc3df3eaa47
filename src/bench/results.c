#include "bench/results.h"

#include "util/error.h"

GString *bench_results_csv(const char *directory, GError **error)
{
    fail_with(error, "%s: reading benchmarks is not built yet", directory);
    return NULL;
}
