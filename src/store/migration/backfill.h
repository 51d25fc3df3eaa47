/* The slow half of the migration from database version 1, which goes on while the hub serves. It
 * moves the daily sums, works every run's charge out anew, and then finds when the use of runs that
 * crossed a midnight happened. The sums agree with the stored charges after each transaction, which
 * also stores how far it has come. */
#pragma once

#include "store/store.h"

/* Whether anything is left to do. */
bool backfill_is_due(store_t *store);

/* Does about that many seconds of it. Any hub may. */
void backfill_some(store_t *store, double seconds);
