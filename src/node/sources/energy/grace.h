/* NVIDIA's Grace has no RAPL, but several ACPI meters for each socket, which lie inside one another
 * and which only the firmware's label tells apart. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "model/meter.h"

bool grace_has_meter(const struct meter *meter);

/* Sets the scope of the gauges that add up to the CPUs, so that each part counts once. */
void grace_choose_cpu_meters(GArray *meter_states);

/* The same for those that add up to the node, if the modules' meters do. */
void grace_choose_node_meters(GArray *meter_states);
