/* Tracks since when the hub has been able to receive from every node. A node must not be called
 * silent for time in which the hub was stopped, waited for its disk, or had no room for more
 * batches. Only the loop's thread may use this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define AVAILABILITY_BODY_BUDGET (128 << 20)

struct availability {
    size_t bytes_waiting; /* of batches that are not yet answered */
    double tolerance;     /* a delay too short to make a healthy node seem silent */
    double since, ticked_at, stalled_at, round_at; /* on the steady clock */
};

struct availability availability_new(double silent_after);

/* Call every second or so. */
void availability_tick(struct availability *self);

/* Call at the first tick after the previous round's store task has been written, so that the time
 * between two rounds shows how long a batch takes. Returns since when the hub has been
 * available. */
double availability_round(struct availability *self, double tick_seconds);

/* Whether the loop has stalled for so long that the requests which it now reads may be old. */
bool availability_has_just_stalled(const struct availability *self);
