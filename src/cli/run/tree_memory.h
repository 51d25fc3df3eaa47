/* Measures the memory of a process tree, counting shared pages once. */
#pragma once

#include "cli/run/tree.h"

/* Sets JOB_MEMORY_USED and JOB_SWAP_USED for these struct member, each page once, and raises
 * JOB_MEMORY_CHARGED_PEAK to the most that any one of them has held. */
void tree_memory_read(const GPtrArray *members, double values[JOB_METRIC_COUNT]);
