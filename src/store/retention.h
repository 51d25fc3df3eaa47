/* What is done by the age of things, in such a way that a wrong clock costs no data. */
#pragma once

#include "store/store.h"

/* Drops some of the series that are older than --keep-series, and returns whether more remain.
 * elapsed is the steady time since this hub's call before, or since its start. */
bool ageing_expire_series(store_t *store, double elapsed);

/* Makes due what a clock that was ahead has put off into the far future. */
void ageing_recall_future(store_t *store);
