/* Which benchmarks belong to one series, and which are repeats of each other. */
#pragma once

#include "bench/plot/chart.h"

/* Rows that agree in all of these are one series. Each is an interned phrase, or "". */
enum trait {
    NAME,
    HOST,
    MODULE,
    PROCESSOR,
    OFFLOAD,
    LAYOUT,
    HYPERTHREADING,
    COPIES,
    SOURCE,
    TRAITS
};

struct entry {
    const struct row *row;
    const char *traits[TRAITS];
    double x;
};

/* An entry for each row, sorted by series and then by x. */
struct entry *grouping_sort(const GArray *rows, enum chart_across across);

/* The entry after the series, or the repeats, that begin at first. */
const struct entry *grouping_series_end(const struct entry *first, const struct entry *end);
const struct entry *grouping_repeats_end(const struct entry *first, const struct entry *end);
