#include "node/sources/energy/meter_state.h"

#include "util/number.h"

/* A fall is a wrap only if one zone could have used that much; otherwise it is a reset. */
#define WRAP_HIGHEST_WATTS 2000
#define WRAP_ALLOWANCE_JOULES 5000
/* Above this a power reading is the firmware's mark for "unknown". */
#define HIGHEST_WATTS 60000
/* Two power readings further apart say nothing of the time between, which may be a suspend. */
#define LONGEST_INTEGRATION_SECONDS 300
/* What was used in a longer failure is not the present jobs' doing, and a counter may hide wraps.
 */
#define LONGEST_FAILURE_SECONDS 60

struct gauge gauge_new(enum meter_source source, enum meter_scope scope)
{
    struct gauge gauge = { .meter = { .source = source, .scope = scope, .index = -1 },
                           .scale = 1e-6,
                           .range = UNKNOWN,
                           .state = { .joules = UNKNOWN, .counter = UNKNOWN, .watts = UNKNOWN } };
    set_unknown(gauge.meter.values, METER_METRIC_COUNT);
    return gauge;
}

static double counter_step(const struct gauge *gauge, double counter, double elapsed)
{
    double step = counter - gauge->state.counter;
    if (!(step < 0))
        return known_or(step, 0);
    double most = WRAP_ALLOWANCE_JOULES + WRAP_HIGHEST_WATTS * elapsed;
    double wrapped = step + gauge->range;
    if (wrapped >= 0 && wrapped <= most)
        return wrapped;
    return counter <= most ? counter : 0;
}

static double integral(const struct gauge *gauge, double watts, double elapsed)
{
    if (elapsed > LONGEST_INTEGRATION_SECONDS)
        return 0;
    return known_or((gauge->state.watts + watts) / 2 * elapsed, 0);
}

double gauge_book(struct gauge *gauge, double counter, double watts, double now)
{
    double *values = gauge->meter.values, elapsed = now - gauge->state.time;
    bool counts = *gauge->energy_file;
    /* Firmware with no sensor behind its meter gives 0, and so does the driver if firmware fails.
     */
    bool dead = gauge->meter.source == METER_ACPI && watts == 0;
    gauge->meter.doubt = dead ? METER_READS_ZERO : METER_TRUSTED;
    if (dead || watts > HIGHEST_WATTS)
        watts = UNKNOWN;
    if (!known(counts ? counter : watts)) {
        values[METER_ENERGY] = values[METER_ESTIMATED] = UNKNOWN;
        values[METER_POWER] = watts;
        gauge->state.failing = true;
        return UNKNOWN;
    }
    double step = counts ? counter_step(gauge, counter, elapsed) : integral(gauge, watts, elapsed);
    if (gauge->state.failing && elapsed > LONGEST_FAILURE_SECONDS)
        step = 0;
    bool first = !known(gauge->state.joules);
    gauge->state.joules = first ? known_or(counter, 0) : gauge->state.joules + step;
    gauge->state.counter = counter;
    gauge->state.watts = watts;
    gauge->state.time = now;
    gauge->state.failing = false;
    values[METER_ENERGY] = gauge->state.joules;
    values[METER_ESTIMATED] = !counts;
    values[METER_POWER] = watts;
    return step;
}
