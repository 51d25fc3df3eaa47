/* Further kinds of jobs and resources, and other tools' formats. */
#pragma once

#include "settings/settings.h"

struct compat_options {
    GStrv names, jobs_under, resources;
};
