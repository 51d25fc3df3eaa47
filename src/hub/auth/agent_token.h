/* Loads or creates the token by which agents authenticate to the hub.
 *
 * A backup carries it as a row, which the first hub on the restored database removes. So a live
 * database holds no token, and an old token never comes back after it is changed. */
#pragma once

#include "settings/options.h"

#define TOKEN_BACKUP_ROW "agent token"

/* The token in the data folder as a new string, or NULL. */
char *agent_token_read(const struct options *options);

/* The token that agents must show, from --token-file, or else from agent.token in the data folder,
 * which is made if missing. */
char *agent_token_load(const struct options *options, GError **error);

/* Call once an agent has used the token. From then on, the token of a backup never replaces it. */
void agent_token_note_use(const struct options *options);
