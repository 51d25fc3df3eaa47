/* Makes and extends the outlines that are due. */
#pragma once

#include "store/store.h"

/* Computes outlines until the deadline on the steady clock. It only reads. The result is empty if
 * none were due. Store it even if the transaction fails. */
GPtrArray *outlining_prepare(store_t *store, double deadline);
void outlining_store(store_t *store, const GPtrArray *prepared);
