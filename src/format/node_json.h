/* A node's last sample as JSON, as the hub's API gives it. */
#pragma once

#include "format/wire/message.h"
#include "util/json.h"

/* Without its jobs. Without detail, each GPU has only its label, utilization and health, and the
 * rails are only counted. */
json_t *sample_json(const struct message *sample, bool detail);

json_t *running_usage_json(const struct job_usage *usage);

/* An object of {capacity, allocated} by name, for an array of struct message_resource. */
json_t *resources_json(const GArray *resources);
