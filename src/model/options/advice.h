/* The thresholds of the advice rules. */
#pragma once

#include "util/settings.h"

struct advice_options {
    double after;
};
