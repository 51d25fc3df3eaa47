/* Computes speed-up, efficiency and cost, and picks the best configurations. */
#pragma once

#include "bench/benchmark.h"

/* The finished repeats of one setup. Speeds are in ns/day or, where there is none, in steps/s. */
struct configuration {
    const benchmark *first;
    int runs;
    double speed, deviation; /* their mean, and its sample standard deviation */
    double efficiency;
};

/* Sets speedup, parallel_efficiency and node_hours_per_ns of sorted benchmarks. Each series is
 * measured against its smallest finished size. Returns an array of struct configuration. */
GArray *scaling_work_out(const GPtrArray *benchmarks);

enum choice { CHOICE_FASTEST, CHOICE_CHEAPEST, CHOICE_EFFICIENT, CHOICE_COUNT };
extern const char *const choice_names[CHOICE_COUNT + 1];

/* The best configurations among the runs of one input on one host. */
struct choices {
    const struct configuration *best[CHOICE_COUNT];
};

/* An array of struct choices, which point into configurations. */
GArray *scaling_choose(const GArray *configurations, double least_efficiency);
