/* Reads series from a time-series server, which aggregates them. See struct series_engine. */
#pragma once

#include "store/series/series.h"

void tsdb_read(store_t *store, struct series_source source, double since, double until,
               series_visit *visit, void *data);
void tsdb_read_sums(store_t *store, const GArray *sources, double since, double until, double step,
                    series_sum_visit *visit, void *data);
