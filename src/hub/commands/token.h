/* "jobgauge token". */
#pragma once

#include "settings/options.h"

bool token_run(const struct options *options, GError **error);
