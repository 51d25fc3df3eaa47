/* Who may see what. */
#pragma once

#include "util/settings.h"

struct access_options {
    bool unused;
};
