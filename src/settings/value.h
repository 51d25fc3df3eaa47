/* Private to the settings files: one value, and one file. */
#pragma once

#include "settings/settings.h"

/* Parses text into the setting's place in values. With NULL for values it only checks. */
bool setting_assign(const struct setting *setting, const char *text, void *values, GError **error);

bool settings_read_file(const struct settings_schema *schema, unsigned command, const char *path,
                        void *values, GError **error);
