#include "util/period.h"

#include <glib.h>
#include <math.h>

#include "util/clock.h"

struct period_timer {
    struct period period;
    struct event *event;
    void (*fire)(int64_t, void *);
    void *data;
};

bool period_advance(struct period *period, double now)
{
    int64_t number = (int64_t)floor((now - period->origin) / period->length);
    if (number <= period->number)
        return false;
    period->number = number;
    return true;
}

double period_wait(const struct period *period, double now)
{
    return fmax(period->origin + (double)(period->number + 1) * period->length - now, 0);
}

static void arm(struct period_timer *timer)
{
    struct timeval wait = clock_timeval(period_wait(&timer->period, clock_steady()));
    evtimer_add(timer->event, &wait);
}

static void on_timeout(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct period_timer *timer = data;
    bool due = period_advance(&timer->period, clock_steady());
    arm(timer);
    if (due)
        timer->fire(timer->period.number, timer->data);
}

struct period_timer *period_timer_new(struct event_base *base, double length,
                                      void (*fire)(int64_t number, void *data), void *data)
{
    struct period_timer *timer = g_new(struct period_timer, 1);
    *timer = (struct period_timer){ .period = { .origin = clock_steady(), .length = length },
                                    .event = evtimer_new(base, on_timeout, timer),
                                    .fire = fire,
                                    .data = data };
    arm(timer);
    return timer;
}

void period_timer_free(struct period_timer *timer)
{
    if (!timer)
        return;
    event_free(timer->event);
    g_free(timer);
}
