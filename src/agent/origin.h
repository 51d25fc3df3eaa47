/* Chooses the key of a job's usage on this node. A run that reuses an earlier run's cgroup also
 * gets an origin: the values of the cgroup's counters when the run began. */
#pragma once

#include "format/wire/message.h"
#include "node/jobs/tracker.h"

/* Sets the key of a new session's job usage. The first run in a cgroup takes cgroup_key, and NULL
 * is returned. A later run gets its own key and a new origin, to send wherever the usage goes. */
struct message_origin *origin_name_usage(struct job_usage *usage, const struct tracked_job *tracked,
                                         uint64_t cgroup_key);
