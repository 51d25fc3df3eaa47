/* A record as JSON: what the API, "report --json" and "run --json" give. */
#pragma once

#include "model/record.h"
#include "util/json.h"

/* Every value under its name in record_value_names, and:
 *
 *   cluster, manager, id, array_id, array_index, run, name, user, uid, account, queue, state,
 *   gpu_model, energy_estimated, energy_covers, currency, partial, self_reported,
 *   nodes: [name], advice: [{rule, message, suggestion}],
 *   array: null or {elements, running, unmeasured, out_of_memory, timed_out, failed,
 *                   least: {value name: number}, most: {...}}
 *
 * With detail also by_node: [{node, start, end, memory_peak_bytes, cpu_efficiency, energy_joules,
 * each named part field, gpu_devices: [{uuid, gpu, model, profile, kind, held, utilization, each
 * named GPU field}], rails: [{name, kind, transmit_bytes, receive_bytes}]}] */
json_t *record_json(const struct record *record, bool detail);
