/* Keeps the records in agreement with each scheduler. Of several hubs on one store, one asks at a
 * time, one question at a time. hub/accounting/plan.h says what is asked, and when. */
#pragma once

#include "hub/hub.h"
#include "model/record/record.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

struct accountant *accountant_start(struct hub *hub);
/* Ends a scheduler's command. Free it once none of its chores is waiting. */
void accountant_stop(struct accountant *accountant);
void accountant_free(struct accountant *accountant);

/* Tells it that a comparison has been requested, which it would else notice only in its next round.
 * Any thread may call this. */
void accountant_wake(struct accountant *accountant);

/* Whether this scheduler, which may be NULL, is asked how its jobs end. */
bool accountant_will_answer(const struct hub *hub, store_t *store, const struct manager *manager);

/* Whether a whole array has elements that are still to run. */
bool accountant_array_waits(const struct hub *hub, store_t *store, const struct record *whole);
