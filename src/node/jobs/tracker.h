/* Tracks the cgroups of this node's jobs as they come and go. */
#pragma once

#include "node/jobs/tracked_job.h"

#define JOB_LIMIT 16384

/* The caller fills base, workers, options, site, boot_time, keeps_records and gpus first. */
void tracker_start(struct tracker *tracker);
void tracker_clear(struct tracker *tracker);

/* Reads the counters of every running job; a periodic read takes limits and rates too. */
void tracker_read(struct tracker *tracker, bool periodic);

/* The job whose cgroup is at this path or above it, or NULL. */
struct tracked_job *tracker_find(const struct tracker *tracker, const char *path);

const struct site *tracker_site(const struct tracker *tracker);
const struct options *tracker_options(const struct tracker *tracker);
const struct cgroup_mounts *tracker_mounts(const struct tracker *tracker);

/* The schedulers' parent cgroups that are being followed, as paths below their mounts. */
GPtrArray *tracker_parents(const struct tracker *tracker);

const struct job_history *tracker_history(const struct tracker *tracker);
