/* The process that measures the command of "jobgauge run". */
#pragma once

#include "cli/run/helper.h"
#include "cli/run/progress.h"
#include "settings/options.h"

/* Takes the first reading and then writes a byte to the channel, measures until the command has
 * ended, and reports. A byte from the supervisor means that progress has changed. */
G_GNUC_NORETURN void run_sampler_main(const struct options *options,
                                      const struct progress *progress,
                                      const struct helper *channel);
