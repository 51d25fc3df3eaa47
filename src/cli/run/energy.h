/* Estimates the command's share of the machine's energy, and adds it to the job's values. */
#pragma once

#include "model/job.h"
#include "settings/options.h"
#include "util/root.h"
#include "util/workers.h"

struct energy;
struct energy *energy_new(struct workers *workers, root *node, const struct options *options,
                          struct job *job);

/* Starts a reading of the meters if one is due, or if it is the last. */
void energy_sample(struct energy *self, bool last);
bool energy_busy(const struct energy *self);

/* Adds the job's fraction of the energy that the GPUs used since the last reading. Call gpu_map on
 * the reading first. An outdated reading began before the command ended, so the job's fractions
 * also apply to the interval after it. */
void energy_take_gpus(struct energy *self, const struct gpu_reading *reading, bool outdated);
