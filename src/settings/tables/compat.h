/* Options for further kinds of jobs and resources, and for other tools' formats. */
#pragma once

#include "settings/settings.h"

struct compat_options {
    GStrv names, jobs_under, resources;
};
