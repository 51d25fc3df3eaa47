/* Parses one setting's value, or one settings file. For use in this folder only. */
#pragma once

#include "settings/settings.h"

/* Parses text into the setting's place in values. With NULL for values it only checks. */
bool setting_assign(const struct setting *setting, const char *text, void *values, GError **error);

bool settings_read_file(const struct settings_schema *schema, unsigned command, const char *path,
                        void *values, GError **error);
