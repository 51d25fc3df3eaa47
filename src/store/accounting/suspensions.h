/* For how long ended jobs were suspended, by the controller's word.
 *
 * slurmdbd subtracts its running sum from the time of each suspension and resumption. When it stops
 * before it has acknowledged them it gets them again, and each time its figure grows or turns into
 * nonsense. The controller's figure is right, but is gone minutes after the job's end, so it waits
 * here for slurmdbd's row. */
#pragma once

#include "model/accounting_entry.h"
#include "store/store.h"

/* Keeps the figure of an entry that is suspension_only, and corrects the run if it has its end
 * already. Returns whether a run changed. */
bool suspensions_note(store_t *store, const struct accounting_entry *note);

/* Corrects an entry of the accounting database by the figure that was kept for it, if any. */
void suspensions_apply(store_t *store, struct accounting_entry *entry);

void suspensions_expire(store_t *store);
