#include "hub/tasks/availability.h"

#include "store/nodes/dating.h"
#include "util/clock.h"

/* The time allowed for reading what has piled up in the sockets during a stall. */
#define RECOVERY_SECONDS 30

struct availability availability_new(double silent_after)
{
    double now = clock_steady();
    return (struct availability){ .tolerance = silent_after / 4,
                                  .since = now,
                                  .ticked_at = now,
                                  .stalled_at = -INFINITY,
                                  .round_at = now };
}

void availability_tick(struct availability *self)
{
    double now = clock_steady();
    if (now - self->ticked_at > CLOCK_TOLERANCE_SECONDS)
        self->stalled_at = now;
    self->ticked_at = now;
    /* The server refuses batches at the budget, and those still being received also count toward
     * it. */
    if (self->bytes_waiting > AVAILABILITY_BODY_BUDGET / 2)
        self->since = now;
}

double availability_round(struct availability *self, double tick_seconds)
{
    double now = clock_steady();
    if (now - self->round_at > tick_seconds + self->tolerance)
        self->since = now;
    self->round_at = now;
    return self->since;
}

bool availability_has_just_stalled(const struct availability *self)
{
    double now = clock_steady();
    return now - self->ticked_at > CLOCK_TOLERANCE_SECONDS ||
           now - self->stalled_at < RECOVERY_SECONDS;
}
