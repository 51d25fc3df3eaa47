/* "jobgauge report --apply": prints a job script with a record's advice applied to it. */
#pragma once

#include <stdbool.h>

#include "util/json.h"

/* The script's text as a new string; "-" is standard input. */
char *report_apply_read(const char *path, GError **error);

bool report_apply_print(const char *path, const char *script, const json_t *record, GError **error);
