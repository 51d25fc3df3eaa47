/* Reads the settings file's "key = value" lines. Those above any section, or in [jobgauge], serve
 * every command that has the option; a command's own section overrides them. The whole file is
 * checked whichever command reads it, so that a mistake shows at once. */
#pragma once

#include "settings/schema.h"

bool settings_read_file(const struct settings_schema *schema, unsigned command, const char *path,
                        void *values, GError **error);
