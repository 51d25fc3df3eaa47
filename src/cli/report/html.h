/* Writes the hub's job page as one HTML file that needs no network. */
#pragma once

#include <stdbool.h>

#include "util/json.h"

/* Many points are embedded, since the page cannot fetch more when its reader zooms in. */
#define REPORT_HTML_POINTS "1000"

/* From the API's replies; series may be NULL. */
bool report_html_write(const char *path, const json_t *record, const json_t *series,
                       GError **error);
