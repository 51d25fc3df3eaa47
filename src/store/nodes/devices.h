/* What the hub remembers of a node's cards and rails from one sample to the next. A restarted
 * agent cannot know that a device is missing which the node had before. */
#pragma once

#include "format/wire/message.h"

/* Adds to a sample, which is dated, the devices that it has lost since the node's last state. They
 * are unknown at first, then down, and in the end forgotten. */
void devices_remember(const struct message *state, struct message *sample);

/* After a reboot, what is missing gets its time to come back once more. */
void devices_wait_anew(struct message *state);

/* For a node whose next sample may be another machine's. */
void devices_forget(struct message *state);
