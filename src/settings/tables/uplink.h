/* Options for how agents and commands reach the hub. */
#pragma once

#include "settings/settings.h"

struct uplink_options {
    GStrv urls; /* NULL or empty if no hub is set */
    char *token_file, *ca, *name;
    char *spool;
    double spool_size;
    bool gzip;
};

static inline bool uplink_is_set(const struct uplink_options *uplink)
{
    return uplink->urls && *uplink->urls;
}
