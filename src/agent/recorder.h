/* Accumulates the usage of each running job and sends it to the hub: for all running jobs with each
 * sample, and for a job that ends at once. */
#pragma once

#include "agent/uplink/uplink.h"
#include "node/sampler.h"

typedef struct recorder recorder;

/* Opens the spool, and follows the sampler's jobs from now on. The sampler must outlive it. */
recorder *recorder_new(struct event_base *base, const struct options *options, sampler *source,
                       GError **error);
void recorder_free(recorder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recorder, recorder_free)

/* Call after each periodic sample. The sample is sent once the GPUs have answered. */
void recorder_sample(recorder *self);

/* Takes a last sample, and runs the loop until that is in the spool. */
void recorder_finish(recorder *self);

const uplink *recorder_uplink(const recorder *self);
