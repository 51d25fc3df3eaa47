#include "node/sources/energy/crosscheck.h"

#include "model/meter.h"
#include "util/number.h"

/* The meters are read at different moments, and a BMC reports a mean over the recent past. So a
 * good meter can lag behind its parts in one period, and is judged over about this many seconds. */
#define MEMORY_SECONDS 60
/* This is less than LONGEST_FAILURE_SECONDS in meter_state.c, so the gap's energy still counts. */
#define WAIT_SECONDS 25

struct crosscheck crosscheck_new(void)
{
    return (struct crosscheck){ .node = UNKNOWN, .time = UNKNOWN };
}

bool crosscheck_waits(const struct crosscheck *check, double node, double now)
{
    return !known(node) && check->believed && now - check->time < WAIT_SECONDS;
}

double crosscheck_stretch(struct crosscheck *check, double node, double parts, double now)
{
    double step = node - check->node;
    if (known(step)) {
        double kept = exp((check->time - now) / MEMORY_SECONDS);
        check->recent_node = check->recent_node * kept + step;
        check->recent_parts = check->recent_parts * kept + (parts - check->parts);
    }
    check->reads_low = known(node) && meter_reads_low(check->recent_node, check->recent_parts);
    check->believed = known(step) && !check->reads_low;
    check->node = node;
    check->parts = parts;
    check->time = now;
    return check->believed ? step : UNKNOWN;
}

double crosscheck_job_total(double total, double share, double parts_before, double parts_after)
{
    if (known(share))
        return known_or(total, parts_before) + share;
    return total > 0 ? total + parts_after - parts_before : UNKNOWN;
}
