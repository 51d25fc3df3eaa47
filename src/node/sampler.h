/* Keeps a snapshot of this node up to date on an event loop. */
#pragma once

#include <event2/event.h>

#include "model/snapshot.h"
#include "settings/options.h"

typedef struct sampler sampler;

/* Finds the jobs and starts to describe them and to read the GPUs. The options and the loop must
 * outlive the sampler. */
sampler *sampler_new(struct event_base *base, const struct options *options, GError **error);
void sampler_free(sampler *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sampler, sampler_free)

/* Runs the loop until processes, names, GPUs and the scheduler have answered or their deadlines
 * have passed. For commands that print once; call it from outside the loop. */
void sampler_settle(sampler *self);

/* Runs the loop until processes, names and GPUs have answered, for at most the given time. */
void sampler_warm_up(sampler *self, double seconds);

bool sampler_awaits_gpus(const sampler *self);

/* Takes a periodic sample: counters, limits and rates now, the GPUs as soon as they answer. */
void sampler_tick(sampler *self);

/* Stops the periodic samples and takes a last, complete one: it reads every job's IO, and runs the
 * loop for a moment until GPUs, meters and rails have answered. */
void sampler_finish(sampler *self);

/* Calls sampler_tick at every --interval from now on, and then on_tick, which may be NULL. */
void sampler_start(sampler *self, void (*on_tick)(void *data), void *data);

/* Calls ended whenever a job's cgroup stops running, with its last values. */
struct tracked_job;
void sampler_watch_ends(sampler *self, void (*ended)(struct tracked_job *job, void *data),
                        void *data);

/* Reads the counters afresh if they are older than max_age seconds, and never blocks. The result
 * is valid until the loop runs again. */
const struct snapshot *sampler_snapshot(sampler *self, double max_age);

/* The jobs' cgroups and all that was found on the way, for diagnosis. */
const struct tracker *sampler_tracker(const sampler *self);
