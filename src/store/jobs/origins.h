/* Separates the runs that use one cgroup in turn, across restarts of the agent.
 *
 * An agent that sees the cgroup empty gives the next run a new key, counts from the counters'
 * values at that point, and sends that origin to the hub. A restarted agent that finds the cgroup
 * in use cannot know of earlier runs, so it reports the cgroup's own key and its whole counters.
 * The hub corrects that with the origin that it has kept, or estimates one if the run began while
 * no agent was running. */
#pragma once

#include "store/nodes/nodes.h"

/* Call with each new message and its time, before its job usages are compared with the node's. */
void origins_apply(store_t *store, struct stored_node *node, struct message *message, double time);
