/* What agents and "jobgauge run" send, on its way into the store. */
#pragma once

#include "store/nodes.h"

/* The sender's clocks when the hub's own showed received: see CLOCK_HEADER. */
struct arrival {
    double received;
    uint64_t boot;
    double steady; /* unknown if the sender did not say */
};

/* Takes a batch. On failure the caller must undo the piece of the transaction that it is in. */
bool intake_batch(store_t *store, GBytes *body, bool gzipped, const struct arrival *arrival,
                  GError **error);

/* Takes the one ended part of a message from "jobgauge run". Sending it again changes nothing. */
bool intake_run(store_t *store, struct message *message, double exit_code, double signal,
                GError **error);

/* Marks some of the nodes that have been silent for too long, and closes their parts. Appends
 * their names, and returns whether more remain. */
bool intake_mark_silent(store_t *store, GPtrArray *names);
