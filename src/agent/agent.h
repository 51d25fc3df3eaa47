/* The agent: the daemon that samples a node, serves its metrics and reports to the hub. */
#pragma once

#include "settings/options.h"

/* Serves until SIGINT or SIGTERM, or prints one sample for --once. */
bool agent_run(const struct options *options, GError **error);
