/* "jobgauge store" backs up, checks or copies the database. */
#pragma once

#include "settings/options.h"

bool store_command_run(const struct options *options, GError **error);
