/* What a part's key is, and where a run that has an earlier one's cgroup counts from. */
#pragma once

#include "format/wire/message.h"
#include "node/jobs/tracker.h"

/* Gives a new watch's part the key of its cgroup or, for a later run in that, one of its own. Only
 * then does it return a new origin, which goes with each message that has the part. */
struct message_origin *origin_name_usage(struct job_usage *usage, const struct tracked_job *tracked,
                                         uint64_t cgroup_key);
