/* The agents' token travels in a backup, as a row that the first hub on the restored database takes
 * out. So a live database holds no token, and one that is changed later never comes back. */
#pragma once

#include "settings/options.h"

#define TOKEN_BACKUP_ROW "agent token"

/* The token in the data folder as a new string, or NULL. */
char *token_backup_read(const struct options *options);

/* Call before agent_token_load. */
bool token_backup_restore(const struct options *options, GError **error);

/* Call once an agent has shown the token: from then on no backup's replaces it. */
void token_backup_note_use(const struct options *options);
