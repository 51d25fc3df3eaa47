/* Finds the components of a heterogeneous job. Each is a run under its own raw id, and has the name
 * that users know it by, such as 1009+1, among its aliases. */
#pragma once

#include "store/jobs/search.h"

/* Stores a component's alias. Does nothing for any other job. */
void components_note(store_t *store, int64_t job, const struct job_identity *identity);

/* Of int64_t, in order of offset: the rows of the components of the heterogeneous job with the id
 * whole that began at about that time. The cluster may be NULL. */
GArray *components_of(store_t *store, const char *whole, const char *cluster, double start,
                      const struct scope *scope);
