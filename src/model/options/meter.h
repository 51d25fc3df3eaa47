/* The fabric and energy. */
#pragma once

#include "util/settings.h"

struct meter_options {
    bool relative;
};
