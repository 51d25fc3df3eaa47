/* Finds the components of a heterogeneous job. Each is a run under its own raw id, and has the name
 * that users know it by, such as 1009+1, among its aliases. */
#pragma once

#include "store/jobs/search.h"

/* Stores a component's alias. Does nothing for any other job. */
void components_note(store_t *store, int64_t job, const struct job_identity *identity);

/* Of struct record, in order of offset: this component and those that ran together with it. Empty
 * for any other job. */
GPtrArray *components_load(store_t *store, const struct record *record, const struct scope *scope);
