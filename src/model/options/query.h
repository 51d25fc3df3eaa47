/* The commands that list and report on records. */
#pragma once

#include "util/settings.h"

struct query_options {
    bool csv;
};
