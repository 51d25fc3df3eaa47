/* The curves of parts, in the store. A part has the latest knots itself, so they are written with
 * its node's row. Only when those fill up do they move to a row of their own, a piece. */
#pragma once

#include "store/store.h"
#include "store/usage/charge.h"
#include "store/usage/curve.h"

/* Gives a part the curve of the same watch at an earlier sample, extended. Both are placed in time.
 * The sampling interval may be unknown. */
void curves_follow(store_t *store, int64_t node, struct job_usage *usage,
                   const struct job_usage *earlier, double interval);

/* Extends a curve to the next sample, exactly across a midnight, and stores it if that fills it. */
void curves_extend(store_t *store, int64_t node, const struct job_usage *usage, struct curve *curve,
                   const struct knot *last, const struct knot *next, double interval);
void curves_store_piece(store_t *store, int64_t node, const struct job_usage *usage,
                        const struct curve *piece);

/* The part's first knot, or its last sample if it has none. */
struct knot curves_first_knot(store_t *store, int64_t node, const struct job_usage *usage);

/* Adds marks to a run's charge, for times that rise and are within the run. If there are several,
 * midnights are the quickest. */
void curves_mark(store_t *store, int64_t job, struct charge *charge, const double *times,
                 unsigned count);
