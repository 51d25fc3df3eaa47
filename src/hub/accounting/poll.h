/* Polls each scheduler's accounting, to keep the records in agreement with it. Of several hubs on
 * one store, only one polls, one query at a time. hub/accounting/plan.h says what is asked, and
 * when. */
#pragma once

#include "hub/hub.h"
#include "model/record/record.h"
#include "scheduler/scheduler.h"
#include "store/store.h"

struct accounting_poll *accounting_poll_start(struct hub *hub);
/* Ends any running scheduler command. Free the poll once none of its store tasks is waiting. */
void accounting_poll_stop(struct accounting_poll *polling);
void accounting_poll_free(struct accounting_poll *polling);

/* Says that a comparison has been requested, which the poll would otherwise notice only in its next
 * round. Any thread may call this. */
void accounting_poll_wake(struct accounting_poll *polling);

/* Whether this scheduler, which may be NULL, is asked how its jobs end. */
bool accounting_poll_will_answer(const struct hub *hub, store_t *store,
                                 const struct scheduler *scheduler);

/* Whether a whole array has elements that are still to run. */
bool accounting_poll_array_waits(const struct hub *hub, store_t *store, const struct record *whole);
