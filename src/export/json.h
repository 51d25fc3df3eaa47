/* A snapshot as JSON. Unknown values are null. */
#pragma once

#include <jansson.h>

#include "model/snapshot.h"

/* Appends the whole snapshot and a newline. */
void export_json(const struct snapshot *snapshot, GString *out);

/* The snapshot's "gpus" array: each device with its values, its processes and its jobs. */
json_t *export_json_gpus(const struct snapshot *snapshot);

/* Appends value, and drops the reference to it. */
void json_append(GString *out, json_t *value, size_t flags);
