/* Reads the node's rails without ever blocking the event loop, and holds their latest values. */
#pragma once

#include <event2/event.h>

#include "model/rail.h"
#include "util/root.h"
#include "util/workers.h"

struct fabric_monitor;

/* patterns is the value of --rails. At the end of each round, rails (of struct rail) is filled anew
 * and on_round is called, never from within a call below. All arguments must outlive the monitor,
 * but for the workers, which are freed just before it. */
struct fabric_monitor *fabric_monitor_new(struct event_base *base, struct workers *workers,
                                          root *node, char *const *patterns, GArray *rails,
                                          void (*on_round)(void *data), void *data);
void fabric_monitor_free(struct fabric_monitor *monitor);

/* Starts a round that reads every rail. False if one is under way already. */
bool fabric_monitor_request(struct fabric_monitor *monitor);

/* True until all rails of the round have answered, or its deadline has passed. */
bool fabric_monitor_busy(const struct fabric_monitor *monitor);
