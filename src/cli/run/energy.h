/* The command's part of the machine's meters. Its totals grow in the job's values. */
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

/* Takes the job's part of what the GPUs have gained. It must have been mapped to the reading.
 * An outdated one began before the command's end, so the stretch after it is the command's too. */
void energy_take_gpus(struct energy *self, const struct gpu_reading *reading, bool outdated);
