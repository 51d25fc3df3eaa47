/* Loads or creates the token by which agents authenticate to the hub. */
#pragma once

#include "settings/options.h"

/* The token that agents must show, from --token-file, or else from agent.token in the data folder,
 * which is made if missing. */
char *agent_token_load(const struct options *options, GError **error);
