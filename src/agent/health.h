/* The agent's metrics of itself. */
#pragma once

#include "agent/uplink/uplink.h"

/* Appends them as Prometheus text. The uplink may be NULL. */
void health_write(GString *out, const uplink *link);
