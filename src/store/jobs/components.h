/* A heterogeneous job is a run for each of its components, each under its own raw id. The name that
 * users know one by, such as 1009+1, is among its aliases. */
#pragma once

#include "store/jobs/search.h"

/* Does nothing for a job that is no component. */
void components_note(store_t *store, int64_t job, const struct job_identity *identity);

/* Of struct record, by their offsets: the components that ran together with this one, and itself.
 * Empty for any other job. */
GPtrArray *components_load(store_t *store, const struct record *record, const struct scope *scope);
