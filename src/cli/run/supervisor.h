/* Starts the command, and relays its signals and exit status so that it behaves as without us.
 * Measuring is left to the sampler, a separate process that may hang or die without harming it. */
#pragma once

#include "settings/options.h"

/* Runs the operands with the environment, and returns their status as wait(2) gives it. argv is
 * the rest of main's. */
int supervise(const struct options *options, char **argv, char **environment);

/* Kills this process with the signal in a wait(2) status, or else returns its exit code. */
int exit_like(int status);
