/* The daily sums of database version 1, in usage_days. They count beside the others until the
 * migration has moved them there. A run that is amended meanwhile is taken back from the others. */
#pragma once

#include "store/usage/sums.h"

void old_sums_each(store_t *store, int64_t since, int64_t until, day_visit *visit, void *data);

/* The first day from the given one on that has any; unknown if there is none. */
double old_sums_next_day(store_t *store, int64_t since);

/* Moves a few. False if there were none. */
bool old_sums_move(store_t *store);
