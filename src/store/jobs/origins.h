/* Runs in a cgroup that an earlier run has left behind, across restarts of the agent.
 *
 * An agent that sees the cgroup empty gives the next run a key of its own, counts from there, and
 * sends that origin along. An agent that finds the cgroup in use cannot know of earlier runs, and
 * reports it as a first run: by the cgroup's key, and with all that it has ever counted. The hub
 * puts that right with the origin that it has kept, or makes one if the run began while no agent
 * was there. */
#pragma once

#include "store/nodes/nodes.h"

/* Call with each new message and its date, before its parts are compared with the node's. */
void origins_apply(store_t *store, struct stored_node *node, struct message *message, double time);
