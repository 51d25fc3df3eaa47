/* "store copy" can send a time-series server the newest series first, and the older ones while the
 * hub runs. A rollup or an outline that was made in between would lack those for good, so it waits.
 *
 * The later copy does not know the hub's database. So each copy tells the server too how far back
 * it went, and the hub asks there. */
#pragma once

#include "store/store.h"

/* Call on the source when a copy is verified, with the time before which it left series out. */
void series_awaited_note(store_t *store, double before);

/* The time before which series may yet arrive, or unknown if none are awaited. */
double series_awaited_before(store_t *store);
