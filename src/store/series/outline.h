/* An outline is a summary of a run's series over all its nodes. It is kept as long as the record.
 * A wide run's is extended while it runs, so that a chart need not read every node.
 *
 * Samples can come late, and job usages can move to another run. So an outline has digests of the
 * sources that it was made from, and is believed only as far as those still hold. */
#pragma once

#include "store/series/job_sources.h"

typedef struct {
    GString *summary; /* NULL if the run has no outline */
    struct grid grid;
    double until; /* as far as it is believed */
} outline_t;

outline_t outline_load(store_t *store, int64_t job, const job_sources_t *sources);
void outline_clear(outline_t *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(outline_t, outline_clear)

/* Visits its points, as far as it is believed. */
void outline_each(store_t *store, const outline_t *outline, series_visit *visit, void *data);

/* Adds the outline to the downsampler's current node, and after it the sum of the sources from
 * since to until. */
void outline_extend(store_t *store, const outline_t *outline, const job_sources_t *sources,
                    double since, double until, downsampler_t *downsampler);

/* What an outline up to some time is made from. The second is for the earliest time after which a
 * source may yet send samples. */
struct outline_basis {
    double until[2];
    uint32_t digest[2];
};
struct outline_basis outline_basis_of(const job_sources_t *sources, double until);

/* Does nothing if the run has been removed. */
void outline_save(store_t *store, int64_t job, const struct outline_basis *basis,
                  const GString *summary);
