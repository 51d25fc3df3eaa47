/* Adds the node's own measurements, as opposed to its jobs', to a sample for the hub. */
#pragma once

#include "format/wire/message.h"
#include "model/snapshot.h"

/* Fills the message's resources, GPUs, rails and readings. rails_before is as for
 * accumulator_rail_gain, and elapsed is the time since it was last filled. */
void node_message_fill(struct message *message, const struct snapshot *snapshot,
                       struct items *rails_before, double elapsed);
