/* Keeps the list of runs whose outlines must be made or extended. */
#pragma once

#include "store/store.h"

struct outlined_run {
    int64_t job;
    unsigned nodes_seen;
    double start, end;
    bool running;
};

/* Call whenever a run's row is recomputed, with JOBS_LOCK held. */
void outline_queue_note(store_t *store, struct outlined_run run);

/* Call when a run is removed. It drops the outline too. */
void outline_queue_forget(store_t *store, int64_t job);

/* The seconds between two extensions of a running job's outline. */
double outline_queue_pause(const store_t *store, unsigned nodes);

/* The time of the oldest samples that an outline still needs, or unknown. */
double outline_queue_needs_since(store_t *store);
