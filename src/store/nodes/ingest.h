/* What agents and "jobgauge run" send, on its way into the store. */
#pragma once

#include "store/nodes/dating.h"
#include "store/nodes/nodes.h"

/* Takes a batch. On failure the caller must undo the piece of the transaction that it is in. */
bool ingest_batch(store_t *store, GBytes *body, bool gzipped, const struct arrival *arrival,
                  GError **error);

/* Takes the one ended part of a message from "jobgauge run". Sending it again changes nothing. */
bool ingest_run(store_t *store, struct message *message, double exit_code, double signal,
                GError **error);

/* Marks some of the nodes that have been silent for too long, and closes their parts. Appends
 * their names, and returns whether more remain. Only a time in which the hub could have heard them
 * counts: the seconds of heard_for, up to the date heard_until. */
bool ingest_mark_silent(store_t *store, double heard_until, double heard_for, GPtrArray *names);
