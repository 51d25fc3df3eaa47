/* Chooses which meters to add up on NVIDIA's Grace. It has no RAPL, but several ACPI meters for
 * each socket, which overlap and which only the firmware's label tells apart. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "model/meter.h"

bool grace_has_meter(const struct meter *meter);

/* Sets the scope of the meters that add up to the CPUs, so that no energy is counted twice. */
void grace_choose_cpu_meters(GArray *meter_states);

/* The same for the meters that add up to the node, if every socket has a module meter. */
void grace_choose_node_meters(GArray *meter_states);
