#include "util/loop.h"

#include <signal.h>

#include "util/clock.h"
#include "util/notify.h"

event_base *loop_new(void)
{
    signal(SIGPIPE, SIG_IGN);
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    if (!base)
        g_error("cannot make an event loop: too many open files");
    return base;
}

/* Finish this iteration of the loop first, since a deferred callback still holds its connection. */
static void stop(evutil_socket_t number G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *base)
{
    event_base_loopexit(base, NULL);
}

void loop_run(event_base *base)
{
    struct event *interrupt = evsignal_new(base, SIGINT, stop, base);
    struct event *terminate = evsignal_new(base, SIGTERM, stop, base);
    event_add(interrupt, NULL);
    event_add(terminate, NULL);
    notify_systemd("READY=1");
    event_base_dispatch(base);
    notify_systemd("STOPPING=1");
    event_free(interrupt);
    event_free(terminate);
}

void loop_arm(struct event *timer, double seconds)
{
    struct timeval wait = clock_timeval(seconds);
    evtimer_add(timer, &wait);
}
