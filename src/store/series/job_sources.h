/* Finds the sources of a run's series, and reads them, in little memory however many there are. */
#pragma once

#include "store/series/downsample.h"

/* A run on this many nodes is wide: it is read from its outline where that will do. */
#define MANY_NODES 64

typedef struct {
    GArray *list; /* of struct job_source, sorted by node, lane and time */
    GStringChunk *names;
    unsigned nodes;
    double start, end; /* of the run's usages; unknown if it has none */
    double interval;   /* of its first node; may be unknown */
    bool running;
    bool has_siblings; /* some ran on one node at the same time */
} job_sources_t;

job_sources_t job_sources_load(store_t *store, int64_t job);
void job_sources_clear(job_sources_t *sources);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(job_sources_t, job_sources_clear)

/* A number that changes if the sources gain or lose samples from before the time. */
uint32_t job_sources_digest(const job_sources_t *sources, double until);

/* Whether reading so many seconds for a grid with this step takes more than about a second. */
bool job_sources_are_slow(const store_t *store, const job_sources_t *sources, double seconds,
                          double step);

/* Adds the sources of one node, from *next on, to the downsampler's current node, and moves *next
 * past them. With no downsampler it only moves. */
void job_sources_read_node(store_t *store, const job_sources_t *sources, unsigned *next,
                           double since, double until, downsampler_t *downsampler);

/* Adds all nodes to the downsampler's series over all nodes. */
void job_sources_sum(store_t *store, const job_sources_t *sources, double since, double until,
                     downsampler_t *downsampler);
