/* Asks each scheduler, for all nodes at once, about the jobs that have ended since it last asked.
 */
#pragma once

#include "hub/hub.h"
#include "model/record.h"
#include "scheduler/manager.h"
#include "store/store.h"

struct accountant *accountant_start(struct hub *hub);
/* Ends a scheduler's command. Free it once none of its chores is waiting. */
void accountant_stop(struct accountant *accountant);
void accountant_free(struct accountant *accountant);

/* Whether this scheduler, which may be NULL, is asked how its jobs end. */
bool accountant_will_answer(const struct hub *hub, store_t *store, const struct manager *manager);

/* Whether a whole array has elements that are still to run. */
bool accountant_array_waits(const struct hub *hub, store_t *store, const struct record *whole);

/* The scheduler's verdicts, ready for the store; or NULL. It blocks. */
struct accounting_query;
GPtrArray *accountant_ask(const struct manager *manager, const struct accounting_query *query,
                          const char *cluster, GError **error);

/* Stores the next few from *index on, and moves it past them. Returns how many were news. */
unsigned accountant_store_some(store_t *store, GPtrArray *verdicts, unsigned *index);
