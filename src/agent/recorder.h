/* Keeps a part for each running job, and tells the hub: of all of them in each sample, and of an
 * ended one at once. */
#pragma once

#include "agent/uplink/uplink.h"
#include "node/sampler.h"

typedef struct recorder recorder;

/* Opens the spool, and follows the probe's jobs from now on. The probe must outlive it. */
recorder *recorder_new(struct event_base *base, const struct options *options, sampler *source,
                       GError **error);
void recorder_free(recorder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recorder, recorder_free)

/* Call after each periodic sample of the probe. It is sent once the GPUs have answered. */
void recorder_sample(recorder *self);

/* Takes a last sample, and runs the loop until that is in the spool. */
void recorder_finish(recorder *self);

const uplink *recorder_uplink(const recorder *self);
