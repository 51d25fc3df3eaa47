/* Writes the agent's metrics about itself: its CPU time, memory, uplink and spool. */
#pragma once

#include "agent/uplink/uplink.h"

/* Appends them as Prometheus text. The uplink may be NULL. */
void health_write(GString *out, const uplink *link);
