/* Does the slow half of the migration from database version 1, while the hub serves. It moves the
 * daily sums, recomputes and indexes every run, and then rebuilds the curves of runs that crossed a
 * midnight. Each transaction leaves the sums in agreement with the stored charges, and records the
 * progress. */
#pragma once

#include "store/store.h"

/* Whether anything is left to do. */
bool backfill_is_due(store_t *store);

/* Works for about that many seconds. Any hub may call it. */
void backfill_some(store_t *store, double seconds);
