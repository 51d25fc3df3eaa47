/* Carries the agents' token in a backup, as a row that the first hub on the restored database
 * removes. So a live database holds no token, and an old token never comes back after it is
 * changed. */
#pragma once

#include "settings/options.h"

#define TOKEN_BACKUP_ROW "agent token"

/* The token in the data folder as a new string, or NULL. */
char *token_backup_read(const struct options *options);

/* Call before agent_token_load. */
bool token_backup_restore(const struct options *options, GError **error);

/* Call once an agent has used the token. From then on, the token of a backup never replaces it. */
void token_backup_note_use(const struct options *options);
