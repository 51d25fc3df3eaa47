/* Sends the agent's messages to the hub, in order, by way of the spool. Once created, it never
 * blocks the event loop. */
#pragma once

#include <event2/event.h>

#include "agent/spool/spool.h"
#include "settings/options.h"

typedef struct uplink uplink;

/* boot is the boot id that the messages carry. The options must outlive the uplink. */
uplink *uplink_new(struct event_base *base, const struct uplink_options *options, const char *host,
                   uint64_t boot, GError **error);
void uplink_free(uplink *self);

/* Gives the message its epoch and sequence, and queues a copy. */
void uplink_send(uplink *self, struct message *message);

/* Runs the loop for a few seconds at most, until every message is in the spool and, if the hub is
 * answering, has been delivered. */
void uplink_finish(uplink *self);

struct uplink_figures {
    struct spool_figures spool;
    double up; /* whether the last post was taken; unknown before the first */
    double sent_bytes, failures;
};
struct uplink_figures uplink_figures(const uplink *self);
