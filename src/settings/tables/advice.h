/* The thresholds of the advice rules. Ratios run from 0 to 1. */
#pragma once

#include "settings/settings.h"

struct advice_options {
    double after, coverage;
    GStrv off;
    double gpu_low, gpu_oversized, cores_per_gpu;
    double cpu_low, cpu_serial, cpu_starved;
    double memory_low, memory_headroom, memory_least, memory_growth;
    double time_low, time_headroom, time_least;
    double io_bound, node_imbalance, rail_traffic, rail_idle;
    char *lsf_memory, *mig_prefix;
};
