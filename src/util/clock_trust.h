/* The time by which a hub dates and ages things.
 *
 * It is the machine's wall clock until that jumps. A jump is as likely to be a fault as to mend
 * one, so the time then runs on steadily, and the nodes' clocks decide. The jump is followed once
 * it has stood for CLOCK_DOUBT_SECONDS, unless more nodes agree with the time as it was. */
#pragma once

#include <stdbool.h>

#define CLOCK_DOUBT_SECONDS 600

/* In Unix seconds. These three keep one state for the program, and any thread may call them. */
double clock_trusted(void);

/* The seconds since that time last jumped, or since it was first read. */
double clock_trusted_for(void);

/* Takes note that a node's clock is this many seconds ahead of that time, and returns the seconds
 * by which the time has moved for it. The node is proven if its clock fits the dates in the store.
 */
double clock_trusted_hear(double ahead, bool proven);

/* The same rules for clocks that the caller reads. An offset is a wall time less a steady time. */
struct clock_trust {
    double offset, machine_offset;
    double unbroken_since, doubted_since; /* on the steady clock */
    bool confirmed; /* the machine's clock and a node's have both agreed with the offset */
    unsigned for_ours, for_machine;
};

struct clock_trust clock_trust_new(double steady, double wall);
double clock_trust_read(struct clock_trust *self, double steady, double wall);
double clock_trust_hear(struct clock_trust *self, double steady, double ahead, bool proven);
