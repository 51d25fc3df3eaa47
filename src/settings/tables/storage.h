/* The engines that keep records and series past one machine. */
#pragma once

#include "settings/settings.h"

struct storage_options {
    char *database, *tsdb, *tsdb_read, *tsdb_ca;
    char *token_file; /* the agents', which several hubs must share */
};
