/* Option checks, requests and output that are shared by the commands that query the hub. */
#pragma once

#include "settings/options.h"
#include "util/json.h"

/* Makes the hub's checks locally, so that a usage error is reported even with no hub reachable. */
bool query_check(const struct options *options, GError **error);

/* Adds a parameter to a path, unless the value is NULL. */
void query_add(GString *path, const char *name, const char *value);

/* Adds the options that choose jobs. */
void query_add_filters(GString *path, const struct options *options);

/* The hub's reply, which must hold this key; or NULL. Prints its notice on standard error. */
json_t *query_ask(const struct options *options, const GString *path, const char *key,
                  GError **error);

bool query_print_json(const json_t *value, GError **error);

/* The heading, and one object's line, of a CSV file with these keys, which end with NULL. Times are
 * written in the zone, and lists with spaces between their items. */
void query_csv_heading(GString *out, const char *const *keys);
void query_csv_row(GString *out, const char *const *keys, const json_t *object, GTimeZone *zone);
