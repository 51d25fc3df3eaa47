/* Options for external storage: PostgreSQL for records, and a time-series database. */
#pragma once

#include "settings/settings.h"

struct storage_options {
    char *database, *tsdb, *tsdb_read, *tsdb_ca;
    char *token_file; /* the agents' token, which several hubs must share */
};
