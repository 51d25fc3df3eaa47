/* Finishes the migration of an older database in the background: see store/migration/backfill.h. */
#pragma once

#include "hub/hub.h"

/* Works for up to a second before it returns, so that a small database is done before the first
 * request. */
struct backfill_task *backfill_task_start(struct hub *hub);
/* None of the writer's tasks may be waiting. */
void backfill_task_free(struct backfill_task *backfill);
