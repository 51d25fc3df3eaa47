/* Handles two machines, or two agents, that report under one name. They share a node's row, so one
 * sample no longer lists all of that node's jobs. */
#pragma once

#include "store/nodes/nodes.h"

/* Call with each new message, before the node takes it. sender_returned means that a sender has
 * reported again after another had replaced it, which shows that both are running. */
void namesakes_note(store_t *store, struct stored_node *node, struct message *message,
                    bool sender_returned);

static inline bool namesakes_share(const struct message *state)
{
    return known(state->values[MESSAGE_SHARED_AT]);
}

/* Returns a cutoff for a sample of this time. A running job usage that the sample lacks is assumed
 * to be the other sender's if it was last seen after the cutoff. */
double namesakes_keep_after(const store_t *store, const struct stored_node *node, double time);
