/* Rebuilds a job usage's curve from its time series, since database version 1 kept no curves. */
#pragma once

#include "model/job_usage/job_usage.h"
#include "store/store.h"

/* Stores curve pieces for the time before the job usage's first knot. False if the series have
 * nothing for that time. */
bool old_curves_rebuild(store_t *store, int64_t node, const struct job_usage *usage);
