#include "bench/plot/axis.h"

#include <math.h>

#define SLACK 1e-9 /* for rounding errors */

double axis_place(const struct axis *axis, double value)
{
    double part = axis->logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                    : (value - axis->low) / (axis->high - axis->low);
    return axis->from + part * (axis->to - axis->from);
}

double axis_round_step(double least)
{
    double decade = pow(10, floor(log10(least))), rest = least / decade - SLACK;
    return decade * (rest <= 1 ? 1 : rest <= 2 ? 2 : rest <= 5 ? 5 : 10);
}

static void add_tick(struct axis *axis, double value)
{
    if (value >= axis->low * (1 - SLACK) && value <= axis->high * (1 + SLACK) &&
        axis->count < AXIS_TICK_LIMIT)
        axis->ticks[axis->count++] = value;
}

void axis_tick_every(struct axis *axis, double step)
{
    step *= ceil((axis->high - axis->low) / step / (AXIS_TICK_LIMIT - 1));
    axis->count = 0;
    for (int i = 0; i < AXIS_TICK_LIMIT; i++)
        add_tick(axis, (floor(axis->low / step) + i) * step);
}

void axis_tick_round(struct axis *axis, int most)
{
    double decades = axis->logarithmic ? log10(axis->high / axis->low) : 0;
    if (decades < 1) {
        axis_tick_every(axis, axis_round_step((axis->high - axis->low) / most));
        return;
    }
    axis->count = 0;
    for (int power = (int)floor(log10(axis->low)); power <= log10(axis->high);
         power += (int)ceil(decades / most)) {
        add_tick(axis, pow(10, power));
        if (3 * decades <= most + 2) {
            add_tick(axis, 2 * pow(10, power));
            add_tick(axis, 5 * pow(10, power));
        }
    }
}

static struct short_text with_decimals(double value, double scale, int digits)
{
    struct short_text out;
    int decimals = scale > 0 ? digits - 1 - (int)floor(log10(scale) + SLACK) : 0;
    g_snprintf(out.text, sizeof out.text, "%.*f", MAX(decimals, 0), value);
    return out;
}

struct short_text axis_number(double value, int digits)
{
    return with_decimals(value, value, digits);
}

struct short_text axis_label(const struct axis *axis, int tick)
{
    double value = axis->ticks[tick];
    if (axis->count < 2 || (axis->logarithmic && axis->high / axis->low >= 10))
        return axis_number(value, 1);
    return with_decimals(value, axis->ticks[1] - axis->ticks[0], 1);
}
