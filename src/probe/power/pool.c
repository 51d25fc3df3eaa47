#include "probe/power/pool.h"

#include "probe/power/meters.h"
#include "util/number.h"

struct pool pool_new(void)
{
    return (struct pool){ .gained = UNKNOWN, .settled_gain = UNKNOWN, .settled_time = UNKNOWN };
}

void pool_offer(struct pool *pool, double gained)
{
    if (!(gained >= known_or(pool->gained, 0)))
        return;
    pool->pending += gained - known_or(pool->gained, 0);
    pool->gained = gained;
}

double pool_expected(const struct pool *pool, double now)
{
    /* A meter that has stopped answering must not run up a debt without end. */
    return pool->watts * fmin(known_or(now - pool->settled_time, 0), 2 * METERS_LONGEST_GAP);
}

void pool_settle(struct pool *pool, double *claims, size_t count, double now)
{
    double available = fmax(pool->pending, 0), claimed = 0;
    for (size_t i = 0; i < count; i++)
        claimed += claims[i];
    for (size_t i = 0; claimed > available && i < count; i++)
        claims[i] *= available / claimed;
    pool->unattributed += fmax(available - claimed, 0);
    pool->pending -= available;
    pool->watts = known_or((pool->gained - pool->settled_gain) / (now - pool->settled_time), 0);
    pool->settled_gain = pool->gained;
    pool->settled_time = now;
}

void pool_add_to(const struct pool *pool, double *totals)
{
    if (!known(pool->settled_gain))
        return;
    totals[ENERGY_ATTRIBUTED] =
        add_known(totals[ENERGY_ATTRIBUTED], fmax(pool->settled_gain - pool->unattributed, 0));
    totals[ENERGY_UNATTRIBUTED] = add_known(totals[ENERGY_UNATTRIBUTED], pool->unattributed);
}
