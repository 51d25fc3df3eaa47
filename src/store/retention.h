/* Expires old series and resets times in the far future, so that a wrong clock loses no data. */
#pragma once

#include "store/store.h"

/* Drops some of the series that are older than --keep-series, and returns whether more remain.
 * elapsed is the steady time since this hub's previous call, or since its start. */
bool retention_expire_series(store_t *store, double elapsed);

/* Makes jobs and notifications due now if a clock that was ahead put them in the far future. */
void retention_recall_future(store_t *store);
