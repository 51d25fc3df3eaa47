/* Energy on its way from a meter to jobs. No joule is made or lost here. */
#pragma once

#include <stddef.h>

struct pool {
    double gained;       /* since the start; unknown before the first reading */
    double pending;      /* neither given nor written off; below 0 after an advance */
    double unattributed; /* written off */

    double settled_gain, settled_time; /* as of the last settling */
    struct {
        double watts, seconds; /* the mean over the last stretch that was long enough to tell */
        double gain, time;     /* where the next one begins */
    } pace;
};

struct pool pool_new(void);

/* gained counts from the start. Unknown, or less than before, adds nothing. */
void pool_offer(struct pool *pool, double gained);

/* What the meter would gain by now at its last pace: for one that cannot be read on the spot. */
double pool_expected(const struct pool *pool, double now);

/* Scales the claims down to what is pending, gives them, and writes the rest off. */
void pool_settle(struct pool *pool, double *claims, size_t count, double now);

/* Adds the pool to totals of enum energy_metric, as of its last settling. */
void pool_add_to(const struct pool *pool, double *totals);
