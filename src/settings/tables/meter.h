/* Options for measuring the fabric and energy. */
#pragma once

#include "settings/settings.h"

struct meter_options {
    GStrv rails, node_meter; /* NULL in a command that has no use for the fabric, or for energy */
    char *usnic;
    double count;
    bool relative, follow;
};
