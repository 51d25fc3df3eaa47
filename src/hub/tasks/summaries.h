/* Makes the rollups and outlines that are due. A reader computes them, and the writer only stores
 * them. */
#pragma once

#include "hub/hub.h"

struct summaries_task *summaries_task_new(struct hub *hub);
void summaries_task_free(struct summaries_task *self);

/* Call often. It works only while this hub has the lease, since others would do the same work. */
void summaries_task_tick(struct summaries_task *self, bool has_lease);
