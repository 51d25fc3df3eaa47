/* Closing a socket that has unread bytes resets it, and a client that is still sending then sees a
 * broken pipe in place of our refusal. So such a socket stays open for a moment, and is drained. */
#pragma once

#include <event2/event.h>
#include <glib.h>

/* Drains a duplicate of fd, unless the queue already holds many. */
void linger_start(GQueue *lingering, struct event_base *base, int fd);
void linger_stop_all(GQueue *lingering);
