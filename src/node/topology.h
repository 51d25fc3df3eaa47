/* Reads the node's CPU topology from sysfs. */
#pragma once

#include "util/root.h"

/* The online hardware threads of the node's first core, or unknown. */
double topology_threads_per_core(const root *node);
