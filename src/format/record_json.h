/* A record as JSON: what the API, "report --json" and "run --json" give. */
#pragma once

#include "model/record/record.h"
#include "util/json.h"

/* src/hub/api/openapi.json describes the fields, under Record. With detail it has the figures of
 * all its nodes too. */
json_t *record_json(const struct record *record, bool detail);
