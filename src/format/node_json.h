/* A node's last sample as JSON, as the hub's API gives it. */
#pragma once

#include "format/wire/message.h"
#include "util/json.h"

/* The node without its jobs. Without detail the rails are left out, and each GPU has only its
 * label, its utilization and whether it is up and held. */
json_t *sample_json(const struct message *sample, bool detail);

/* Only its id as lists show it, and its user. */
json_t *running_name_json(const struct job_usage *usage);
json_t *running_usage_json(const struct job_usage *usage);

/* An object of {capacity, allocated} by name, for an array of struct item. */
json_t *resources_json(const struct items *resources);
