/* Database version 1 kept no curves. Where a part's series are still there, they tell the same. */
#pragma once

#include "model/job_usage/job_usage.h"
#include "store/store.h"

/* Stores pieces for the time before the part's first knot. False if the series have nothing. */
bool old_curves_rebuild(store_t *store, int64_t node, const struct job_usage *usage);
