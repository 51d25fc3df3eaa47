/* "jobgauge import" loads the scheduler's history into the store, with or without a running hub. */
#pragma once

#include "settings/options.h"

bool import_run(const struct options *options, GError **error);
