/* A timer that fires once in each period. Periods are counted from a fixed origin, so it does not
 * drift, and those missed in a stall or a suspend are skipped. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

/* The arithmetic alone: the caller supplies the time. */
struct period {
    double origin, length;
    int64_t number; /* of the period that fired last; 0 before the first */
};

/* True if a new period has begun by now; period->number then names it. */
bool period_advance(struct period *period, double now);
double period_wait(const struct period *period, double now);

struct period_timer;
struct period_timer *period_timer_new(struct event_base *base, double length,
                                      void (*fire)(int64_t number, void *data), void *data);
void period_timer_free(struct period_timer *timer);
