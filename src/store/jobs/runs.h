/* Which run of which job a part or a verdict belongs to. */
#pragma once

#include "model/accounting_entry.h"
#include "store/nodes/nodes.h"

/* Stores a part that is placed in time. If its watch is known already, it is moved back to where
 * that began. */
void runs_store_usage(store_t *store, const struct stored_node *node, struct job_usage *usage);

/* The verdict's VERDICT_ASKED must be set. Returns whether no record had it in this form. */
bool runs_store_accounting_entry(store_t *store, struct accounting_entry *entry);

/* The same, but returns the verdict's run, or 0 if the verdict is garbled. The verdict is left as
 * it was stored. */
int64_t runs_place_accounting_entry(store_t *store, struct accounting_entry *entry, bool *news);

/* A self-reported run, unless its id is taken. */
void runs_store_own(store_t *store, const struct job_usage *usage,
                    const struct accounting_entry *entry);
