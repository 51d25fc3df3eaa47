/* The hub's own options. */
#pragma once

#include "util/settings.h"

struct hub_options {
    char *data;
};
