/* Finds the runs that make up one job array. The array's id is not enough, since ids are reused. */
#pragma once

#include "model/record/record.h"
#include "store/jobs/filter.h"
#include "store/store.h"

/* Of int64_t: for each element of the record's array, in order of index, the row of its latest run.
 * start gets the start of that array's first run. */
GArray *array_elements(store_t *store, const struct record *element, const struct scope *scope,
                       double *start);
