/* Which runs make up one array. Its id alone does not tell, since ids come round again. */
#pragma once

#include "store/jobs/search.h"

/* Of int64_t: the row of each element's latest run, by index, in the array that the record is an
 * element of. start gets the start of that array's first run. */
GArray *array_elements(store_t *store, const struct record *element, const struct scope *scope,
                       double *start);
