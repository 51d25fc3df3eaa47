#include "node/topology.h"

#include "util/number.h"

double topology_threads_per_core(const root *node)
{
    g_autofree char *siblings =
        root_read(node, "sys/devices/system/cpu/cpu0/topology/thread_siblings_list");
    return parse_ranges(siblings, NULL, NULL);
}
