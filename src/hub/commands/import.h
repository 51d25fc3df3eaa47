/* "jobgauge import": the scheduler's history into the store, whether or not a hub is running. */
#pragma once

#include "settings/options.h"

bool import_run(const struct options *options, GError **error);
