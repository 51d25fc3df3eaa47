/* Makes rollups as samples arrive. Ingest only notes that a source has completed one. Its samples
 * are read back later, so that the writer never waits for that, and so that a source's first
 * rollups take in what was stored before there were any. */
#pragma once

#include "store/series/series.h"

/* Call for each sample that is appended, with the time of the one before. */
void rollup_queue_note(store_t *store, int64_t node, const struct message *sample, double previous);

/* Computes rollups that are due, until the deadline on the steady clock. It only reads. The result
 * is empty if none were due. Store it even if the transaction fails. */
GPtrArray *rollup_queue_prepare(store_t *store, double deadline);
void rollup_queue_store(store_t *store, const GPtrArray *prepared);
