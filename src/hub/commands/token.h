/* "jobgauge token" creates, lists and revokes API tokens. */
#pragma once

#include "settings/options.h"

bool token_run(const struct options *options, GError **error);
