/* Since when the hub could have heard every node. A node cannot be blamed for the time in which the
 * hub was stopped, waited for its disk, or had no room for more batches. Only for the loop. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define AVAILABILITY_BODY_BUDGET (128 << 20)

struct availability {
    size_t bytes_waiting; /* of batches that are not yet answered */
    double tolerance;     /* a delay that no healthy node can be taken for silent for */
    double since, ticked_at, stalled_at, round_at; /* on the steady clock */
};

struct availability availability_new(double silent_after);

/* Call every second or so. */
void availability_tick(struct availability *self);

/* Call at the first tick after a chore of the round before has been written, so that the time
 * between two rounds shows how long a batch takes. Returns since when the hub has heard well. */
double availability_round(struct availability *self, double tick_seconds);

/* Whether the loop has been standing for so long that what it now reads may be old. */
bool availability_has_just_stalled(const struct availability *self);
