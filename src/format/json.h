/* A snapshot as JSON. Unknown values are null. */
#pragma once

#include "model/snapshot.h"
#include "util/json.h"

/* Appends the whole snapshot and a newline. */
void export_json(const struct snapshot *snapshot, GString *out);

/* The snapshot's "gpus" array: each device with its values, its processes and its jobs. */
json_t *export_json_gpus(const struct snapshot *snapshot);

/* One item of the snapshot's "rails" array. */
json_t *export_json_rail(const struct rail *rail);
