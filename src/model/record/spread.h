/* How a figure is distributed over any number of things, in bounded memory. Two spreads can be
 * joined, and the result does not depend on the order.
 *
 * It is exact up to SPREAD_BINS different values. Past that, values that differ only in their last
 * bits share a bin, so the bins are as fine as the values are close together. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define SPREAD_BINS 4096

struct spread_bin {
    uint64_t key; /* the bits of a value, less those that were dropped */
    uint64_t count;
};

/* One that is zeroed is empty. */
struct spread {
    uint64_t dropped; /* how many bits */
    GArray *bins;     /* of struct spread_bin, in order; or NULL */
};

void spread_clear(struct spread *spread);

/* Leaves out a value that is unknown or negative. */
void spread_add(struct spread *spread, double value);
void spread_join(struct spread *into, const struct spread *from);

uint64_t spread_count(const struct spread *spread);

/* Of an even count, the mean of the two in the middle. Unknown if it is empty. */
double spread_median(const struct spread *spread);

/* Counts the values in each of so many equal ranges from least to most, which are the extremes. */
void spread_histogram(const struct spread *spread, double least, double most, uint64_t *bars,
                      unsigned count);
