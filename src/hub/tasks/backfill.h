/* Finishes the migration of an older database in the background: see store/migration/backfill.h. */
#pragma once

#include "hub/hub.h"

/* Returns after a head start of up to a second, in which a small database is done before anybody
 * asks. */
struct backfill_task *backfill_task_start(struct hub *hub);
/* None of the writer's chores may be waiting. */
void backfill_task_free(struct backfill_task *backfill);
