#include "store/nodes/dating.h"

#include "util/clock_trust.h"
#include "util/number.h"

#define EARLIEST_TIME 1577836800 /* 2020: a clock that shows less was never set */

static double by_arrival(const struct message *message, const struct arrival *arrival)
{
    double age = arrival->steady - message->values[MESSAGE_STEADY];
    return message->boot == arrival->boot && age >= 0 ? arrival->received - age : UNKNOWN;
}

static double by_last_message(const struct message *message, const struct message *last)
{
    double elapsed = message->values[MESSAGE_STEADY] - last->values[MESSAGE_STEADY];
    return message->boot == last->boot && elapsed >= 0 ? last->values[MESSAGE_TIME] + elapsed
                                                       : UNKNOWN;
}

double dating_hear_clock(const struct message *message, const struct message *last,
                         const struct arrival *arrival)
{
    double own = message->values[MESSAGE_TIME], ahead = own - by_arrival(message, arrival);
    if (!arrival->live || !known(ahead))
        return UNKNOWN;
    /* A node's clock is proven if it agrees with its last message's time plus the steady time
     * since. After a reboot that cannot be checked, but if the hub's time is before that message,
     * the hub's is the wrong one. */
    double stored = last->values[MESSAGE_TIME], expected = by_last_message(message, last);
    bool proven = known(expected)
                      ? fabs(own - expected) < CLOCK_TOLERANCE_SECONDS
                      : own >= stored && arrival->received < stored - CLOCK_TOLERANCE_SECONDS;
    return clock_trusted_hear(ahead, proven);
}

double dating_time_of(const struct message *message, const struct message *last,
                      const struct arrival *arrival)
{
    double own = message->values[MESSAGE_TIME];
    double implied = known_or(by_arrival(message, arrival), by_last_message(message, last));
    double time = fabs(own - implied) < CLOCK_TOLERANCE_SECONDS ? own : known_or(implied, own);
    bool possible = time > EARLIEST_TIME && time < arrival->received + CLOCK_TOLERANCE_SECONDS;
    return possible ? time : arrival->received;
}
