#pragma once

#include "cli/run/helper.h"
#include "cli/run/progress.h"
#include "settings/options.h"

/* The sampler's process: takes a first look and says so on the channel, measures until the command
 * has ended, and reports. A byte on the channel says that progress has changed. */
G_GNUC_NORETURN void run_sampler_main(const struct options *options,
                                      const struct progress *progress,
                                      const struct helper *channel);
