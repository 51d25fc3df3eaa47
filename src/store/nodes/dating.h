/* When a message was made, by the hub's time. last is its node's stored state. */
#pragma once

#include "format/wire/message.h"

/* A node's clock is believed if it is this close to what its steady clock implies. */
#define CLOCK_TOLERANCE_SECONDS 10

/* The sender's clocks when the hub's own showed received: see CLOCK_HEADER. */
struct arrival {
    double received;
    uint64_t boot;
    double steady; /* unknown if the sender did not say */
    bool live;     /* received is by clock_trusted, so the sender's clock is a witness to that */
};

/* Lets the sender's clock bear on the hub's time, and returns the seconds by which that has moved.
 * Unknown if this message says nothing of the present. */
double dating_hear_clock(const struct message *message, const struct message *last,
                         const struct arrival *arrival);

double dating_time_of(const struct message *message, const struct message *last,
                      const struct arrival *arrival);
