/* Creates and runs the libevent loop. */
#pragma once

#include <event2/event.h>
#include <glib.h>

typedef struct event_base event_base;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(event_base, event_base_free)

/* An event loop with precise timers. SIGPIPE is ignored from here on. */
event_base *loop_new(void);

/* Runs the loop until SIGINT, SIGTERM or event_base_loopbreak. systemd is told that the service is
 * ready, so a server must be listening by now. */
void loop_run(event_base *base);

/* Arms a timer event to fire after the given time. */
void loop_arm(struct event *timer, double seconds);
