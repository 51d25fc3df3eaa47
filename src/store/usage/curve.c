#include "store/usage/curve.h"

#include <string.h>

#include "format/wire/wire.h"

#define STEP 0.001
#define LARGEST_VALUE 1e15

/* Lower rates get the tolerance of these, so that a nearly idle job's noise adds no knots. */
static const double least_rates[CURVE_VALUE_COUNT] = { [CURVE_CPU_USED] = 0.05,
                                                       [CURVE_GPU_MEASURED] = 0.05,
                                                       [CURVE_GPU_USED] = 0.05,
                                                       [CURVE_ENERGY] = 5 };

struct knot knot_of(const struct job_usage *usage)
{
    struct knot knot = { .time = usage->end };
    knot.values[CURVE_CPU_USED] = known_or(usage->values[JOB_CPU_SECONDS], 0);
    knot.values[CURVE_ENERGY] = known_or(job_usage_energy(usage), 0);
    ITEMS_FOREACH (gpu, &usage->gpus) {
        double fraction = gpu->held == HELD_NO ? 0 : known_or(gpu->values[JOB_GPU_FRACTION], 1);
        knot.values[CURVE_GPU_MEASURED] += fraction * known_or(gpu->values[JOB_GPU_MEASURED], 0);
        knot.values[CURVE_GPU_USED] += fraction * known_or(gpu->values[JOB_GPU_BUSY], 0);
    }
    for (int v = 0; v < CURVE_VALUE_COUNT; v++)
        knot.values[v] = fmin(knot.values[v], LARGEST_VALUE);
    return knot;
}

static bool is_past_last_knot(const struct curve *curve, double time)
{
    return !curve->count || time > curve->knots[curve->count - 1].time + STEP;
}

void curve_add_knot(struct curve *curve, const struct knot *knot)
{
    if (!is_past_last_knot(curve, knot->time))
        return;
    curve->knots[curve->count++] = *knot;
    for (int v = 0; v < CURVE_VALUE_COUNT; v++)
        curve->least[v] = curve->most[v] = NAN;
}

void curve_extend(struct curve *curve, const struct job_usage *usage, const struct knot *last,
                  const struct knot *next, double interval)
{
    if (!curve->count)
        curve_add_knot(curve, last);
    if (!is_past_last_knot(curve, last->time))
        return;
    const struct knot *from = &curve->knots[curve->count - 1];
    bool fits = true;
    for (int v = 0; v < CURVE_VALUE_COUNT; v++) {
        double since = v == CURVE_CPU_USED ? usage->start : usage->first_seen;
        double slack = interval / 2 * fmax(last->values[v] / (last->time - since), least_rates[v]);
        double gain = last->values[v] - from->values[v], seconds = last->time - from->time;
        double least = fmax(curve->least[v], (gain - slack) / seconds);
        double most = fmin(curve->most[v], (gain + slack) / seconds);
        double slope = (next->values[v] - from->values[v]) / (next->time - from->time);
        fits &= slope >= least && slope <= most;
        /* While a value is 0, its last sample bounds the slope as much as all before it do. */
        if (last->values[v] > 0) {
            curve->least[v] = (float)least;
            curve->most[v] = (float)most;
        }
    }
    if (!fits)
        curve_add_knot(curve, last);
}

void curve_restart(struct curve *curve)
{
    curve->knots[0] = curve->knots[curve->count - 1];
    curve->count = 1;
}

double curve_value_at(const struct curve *curve, enum curve_value value, double time)
{
    for (const struct knot *after = curve->knots + 1; after < curve->knots + curve->count;
         after++) {
        const struct knot *before = after - 1;
        if (time < after->time)
            return before->values[value] + (after->values[value] - before->values[value]) *
                                               (time - before->time) / (after->time - before->time);
    }
    return curve->knots[curve->count - 1].values[value];
}

static void put_change(GString *out, double value, double before)
{
    wire_put_varint(out, wire_zigzag(llround(value / STEP) - llround(before / STEP)));
}

static void put_slope(GString *out, float slope)
{
    uint32_t bits;
    memcpy(&bits, &slope, sizeof bits);
    wire_put_varint(out, isnan(slope) ? 0 : (uint64_t)bits + 1);
}

GBytes *curve_encode(const struct curve *curve)
{
    GString *out = g_string_sized_new(64);
    wire_put_varint(out, CURVE_VALUE_COUNT);
    wire_put_varint(out, curve->count);
    const struct knot *before = &(struct knot){ 0 };
    for (const struct knot *knot = curve->knots; knot < curve->knots + curve->count; knot++) {
        put_change(out, knot->time, before->time);
        for (int v = 0; v < CURVE_VALUE_COUNT; v++)
            put_change(out, knot->values[v], before->values[v]);
        before = knot;
    }
    for (int v = 0; v < CURVE_VALUE_COUNT; v++) {
        put_slope(out, curve->least[v]);
        put_slope(out, curve->most[v]);
    }
    return g_string_free_to_bytes(out);
}

static bool get_change(struct wire_reader *in, uint64_t *steps, double *value)
{
    uint64_t change;
    if (!wire_get_varint(in, &change))
        return false;
    *steps += (uint64_t)wire_unzigzag(change);
    *value = (double)*steps * STEP;
    return *value <= 2 * LARGEST_VALUE;
}

static bool get_slope(struct wire_reader *in, float *slope)
{
    uint64_t number;
    if (!wire_get_varint(in, &number))
        return false;
    uint32_t bits = (uint32_t)(number - 1); /* 0 becomes all ones, a NaN */
    memcpy(slope, &bits, sizeof bits);
    return true;
}

bool curve_decode(const void *bytes, size_t size, struct curve *curve)
{
    curve->count = 0;
    if (!size)
        return true;
    struct wire_reader in = { bytes, (const uint8_t *)bytes + size };
    uint64_t values, count, time = 0, steps[CURVE_VALUE_COUNT] = { 0 };
    bool sound = wire_get_varint(&in, &values) && values <= CURVE_VALUE_COUNT &&
                 wire_get_varint(&in, &count) && count <= CURVE_KNOTS + 1;
    for (unsigned k = 0; sound && k < count; k++) {
        struct knot knot = { 0 };
        sound = get_change(&in, &time, &knot.time);
        for (unsigned v = 0; sound && v < values; v++)
            sound = get_change(&in, &steps[v], &knot.values[v]);
        curve->knots[k] = knot;
    }
    for (unsigned v = 0; sound && v < CURVE_VALUE_COUNT; v++) {
        curve->least[v] = curve->most[v] = NAN;
        sound =
            v >= values || (get_slope(&in, &curve->least[v]) && get_slope(&in, &curve->most[v]));
    }
    curve->count = sound ? (unsigned)count : 0;
    return sound;
}
