#include "model/rail.h"

#include <string.h>

#include "util/number.h"

const char *rail_kind_name(enum rail_kind kind)
{
    static const char *const names[] = { "infiniband", "roce",  "omnipath", "efa",
                                         "slingshot",  "usnic", "ethernet" };
    return names[kind];
}

const char *rail_counters_name(const struct rail *rail)
{
    return rail->counts_interface || rail->kind == RAIL_ETHERNET ? "interface" : "device";
}

int rail_compare(const struct rail *a, const struct rail *b)
{
    return strverscmp(a->device, b->device) ?: a->port - b->port;
}

double rail_errors(const struct rail *rail)
{
    double sum = UNKNOWN;
    for (int m = RAIL_FIRST_ERROR; m < RAIL_METRIC_COUNT; m++)
        sum = add_known(sum, rail->values[m]);
    return sum;
}
