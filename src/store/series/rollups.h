/* Reads a source's series at the cost of the points that are wanted, with either engine.
 *
 * A rollup is a summary of ROLLUP_STEPS steps of one node, job usage or the cluster. Each level's
 * steps are three times as long as the last's, and begin at multiples of their length. A rollup
 * is complete for the time that its row names, and is dropped if a sample comes for that. Any time
 * that has none is read from the level below, and at last from the samples. So an answer never
 * depends on there being rollups. */
#pragma once

#include "store/series/downsample.h"

#define ROLLUP_STEPS 27
#define ROLLUP_LEVELS 7

/* In seconds: one step of a level, and one rollup. */
int64_t rollup_step(int level);
static inline int64_t rollup_span(int level)
{
    return ROLLUP_STEPS * rollup_step(level);
}

/* The lowest level that is worth keeping for samples at this interval. */
int rollup_lowest_level(double interval);

/* How many seconds each point stands for that is read for a grid with this step. */
double rollup_resolution(double step, double interval);

/* Adds a source's points from since to until to the downsampler's current node. It has none after
 * end. A rollup's step counts where its middle is, so a value can move by a quarter of the grid's
 * step. */
void rollups_read(store_t *store, struct series_source source, double since, double until,
                  double end, downsampler_t *downsampler);

/* Drops some of those that end before the time, and returns whether more remain. */
bool rollups_expire(store_t *store, double before);
