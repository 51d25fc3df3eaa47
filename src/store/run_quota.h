/* Counts what each user has recorded with "jobgauge run" today, for all hubs together. */
#pragma once

#include "store/store.h"

struct run_quota {
    double runs, bytes;
    double renewed; /* the next midnight */
};

/* Adds one run of this size, and returns the day's totals with it. */
struct run_quota run_quota_add(store_t *store, const char *user, double bytes);
