/* Collects the results of comparing a period with the scheduler: each side's jobs and held hours,
 * and each run on which they differ. The hub's side comes from the stored charges, which are also
 * what usage reports add up. */
#pragma once

#include "model/accounting_entry.h"
#include "store/accounting/comparisons.h"
#include "store/jobs/search.h"
#include "util/json.h"

/* Stores an entry as runs_store_accounting_entry does, and adds its run to the comparison's
 * findings unless it is there already. */
void findings_add_accounting_entry(store_t *store, struct comparison *comparison,
                                   struct accounting_entry *accounted);

/* Call after the last window. Adds the next batch of the period's runs that the scheduler did not
 * list. place is a cursor that starts zeroed. Returns false once there are no more. */
bool findings_add_unlisted(store_t *store, struct comparison *comparison, bool forgets,
                           struct job_place *place);

/* Adds the sides, the causes and the differences to an object. */
void findings_put_json(store_t *store, const struct comparison *comparison, json_t *object);
