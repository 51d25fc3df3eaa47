/* A pool holds a meter's energy until it is divided among jobs, so no joule is made or lost. */
#pragma once

#include <stddef.h>

struct pool {
    double gained;       /* since the start; unknown before the first reading */
    double pending;      /* not divided yet; below 0 after an advance to a job that ended */
    double unattributed; /* given to no job */

    double settled_gain, settled_time; /* as of the last settling */
    struct {
        double watts, seconds; /* the mean over the last period that was long enough to tell */
        double gain, time;     /* where the next one begins */
    } pace;
};

struct pool pool_new(void);

/* gained counts from the start. Unknown, or less than before, adds nothing. */
void pool_offer(struct pool *pool, double gained);

/* Estimates the gain since the last settling from the last mean power, for a meter that is too slow
 * to read on the spot. */
double pool_expected(const struct pool *pool, double now);

/* Divides the pending energy. The claims are scaled down in place if they exceed it, and whatever
 * they leave counts as unattributed. */
void pool_settle(struct pool *pool, double *claims, size_t count, double now);

/* Adds the pool to totals of enum energy_metric, as of its last settling. */
void pool_add_to(const struct pool *pool, double *totals);
