/* Answers a request for a run's series, from its nodes or from its outline. */
#pragma once

#include "store/series/job_sources.h"

/* The API's answer, with the series of single nodes for the named one, or for all of a small run if
 * node is NULL. Its grid is coarser than the given one where the outline's is. */
json_t *job_series_json(store_t *store, int64_t job, const job_sources_t *sources, struct grid grid,
                        const char *node);
