/* Two machines, or two agents, that report under one name. They share a node, whose samples then no
 * longer list all of its jobs. */
#pragma once

#include "store/nodes/nodes.h"

/* Call with each new message, before the node takes it. A sender that has returned after another
 * took its place is no predecessor of that one, so both are there. */
void namesakes_note(store_t *store, struct stored_node *node, struct message *message,
                    bool sender_returned);

static inline bool namesakes_share(const struct message *state)
{
    return known(state->values[MESSAGE_SHARED_AT]);
}

/* A running part that a sample of this time lacks is taken to be a namesake's if it was last seen
 * after the time returned. */
double namesakes_keep_after(const store_t *store, const struct stored_node *node, double time);
