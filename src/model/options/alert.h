/* What raises an alert, and where it goes. */
#pragma once

#include "util/settings.h"

struct alert_options {
    bool unused;
};
