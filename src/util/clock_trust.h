/* The clock by which a hub dates records and expires them. It is the machine's wall clock until
 * that jumps. A jump may be a fault or a correction, so this clock keeps its old offset and
 * compares both with the nodes' clocks. It follows the jump after CLOCK_DOUBT_SECONDS, unless more
 * nodes agree with the old time. */
#pragma once

#include <stdbool.h>

#define CLOCK_DOUBT_SECONDS 600

/* In Unix seconds. These three keep one state for the program, and any thread may call them. */
double clock_trusted(void);

/* The seconds since the trusted time last jumped, or since it was first read. */
double clock_trusted_for(void);

/* Records that a node's clock is this many seconds ahead of the trusted time, and returns by how
 * many seconds that moved the trusted time. proven means that the node's clock fits the dates in
 * the store. */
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
