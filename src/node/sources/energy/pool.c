#include "node/sources/energy/pool.h"

#include "model/meter.h"
#include "util/number.h"

/* Counters move in steps, so a mean power over less time than this is noise. */
#define SHORTEST_PACE_SECONDS 1
/* A mean power is extrapolated for at most twice the longer of its own period and this. */
#define USUAL_SECONDS 30

struct pool pool_new(void)
{
    return (struct pool){
        .gained = UNKNOWN, .settled_gain = UNKNOWN, .settled_time = UNKNOWN, .pace.time = UNKNOWN
    };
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
    /* The time is capped, so that advances on a meter that has stopped answering stay bounded. */
    return pool->pace.watts * fmin(known_or(now - pool->settled_time, 0), 2 * pool->pace.seconds);
}

static void take_pace(struct pool *pool, double now)
{
    double seconds = now - pool->pace.time;
    if (seconds < SHORTEST_PACE_SECONDS)
        return;
    pool->pace.watts = known_or((pool->gained - pool->pace.gain) / seconds, 0);
    pool->pace.seconds = fmax(seconds, USUAL_SECONDS);
    pool->pace.gain = pool->gained;
    pool->pace.time = now;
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
    take_pace(pool, now);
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
