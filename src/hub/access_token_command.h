/* "jobgauge token". */
#pragma once

#include "model/options.h"

bool token_run(const struct options *options, GError **error);
