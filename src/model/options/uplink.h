/* How the hub is reached, by agents and by commands. */
#pragma once

#include "util/settings.h"

struct uplink_options {
    char *url;
};
