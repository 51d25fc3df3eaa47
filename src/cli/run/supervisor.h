/* Stands between the caller and the command, and stays out of their way. It measures nothing: that
 * is the sampler's work, in a process that may hang or die without the command noticing. */
#pragma once

#include "settings/options.h"

/* Runs the operands with the environment, and returns their status as wait(2) gives it. argv is
 * the rest of main's. */
int supervise(const struct options *options, char **argv, char **environment);

/* Dies of the signal in a status of wait(2), or else returns its exit code. */
int exit_like(int status);
