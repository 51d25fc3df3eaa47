#include "cli/run/timeline.h"

#include "util/number.h"

#define FIRST_STEP 0.1

static double step_of(const struct timeline *self)
{
    return ldexp(FIRST_STEP, (int)self->doublings);
}

static void double_step(struct timeline *self)
{
    self->doublings++;
    for (size_t s = 0; s < G_N_ELEMENTS(self->points); s++) {
        struct timeline_point *points = self->points[s];
        for (size_t i = 0; points && i < TIMELINE_POINTS; i++) {
            const struct timeline_point none = { 0 };
            bool inside = 2 * i < TIMELINE_POINTS;
            struct timeline_point a = inside ? points[2 * i] : none;
            struct timeline_point b = inside ? points[2 * i + 1] : none;
            points[i] = (struct timeline_point){ a.sum + b.sum, a.seconds + b.seconds,
                                                 fmax(a.peak, b.peak) };
        }
    }
}

/* The mean over devices for a ratio, and otherwise their sum. */
static double joined(const GArray *readings, size_t series)
{
    double sum = UNKNOWN, count = 0;
    for (unsigned i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);
        if (reading->series == series) {
            sum = add_known(sum, reading->value);
            count++;
        }
    }
    return count > 0 && series_is_mean(series_metric(series)) ? sum / count : sum;
}

void timeline_add(struct timeline *self, double until, const GArray *readings)
{
    while (until >= step_of(self) * TIMELINE_POINTS)
        double_step(self);
    double step = step_of(self), from = self->length;
    for (size_t s = 0; s < G_N_ELEMENTS(self->points); s++) {
        double value = joined(readings, s);
        if (known(value) && !self->points[s])
            self->points[s] = g_new0(struct timeline_point, TIMELINE_POINTS);
        for (int i = (int)(from / step); known(value) && i * step < until; i++) {
            struct timeline_point *point = &self->points[s][i];
            double seconds = fmin(until, (i + 1) * step) - fmax(from, i * step);
            if (seconds > 0)
                *point =
                    (struct timeline_point){ point->sum + value * seconds, point->seconds + seconds,
                                             fmax(point->peak, value) };
        }
    }
    self->length = fmax(from, until);
}

json_t *timeline_json(const struct timeline *self, double start)
{
    int count = (int)ceil(self->length / step_of(self));
    json_t *list = json_array();
    for (size_t s = 0; s < G_N_ELEMENTS(self->points); s++) {
        if (!self->points[s])
            continue;
        g_autoptr(json_t) means = json_array();
        g_autoptr(json_t) peaks = json_array();
        double seconds = 0;
        for (const struct timeline_point *point = self->points[s]; point < self->points[s] + count;
             point++) {
            json_array_append_new(means, json_measure(point->sum / point->seconds));
            json_array_append_new(peaks, json_measure(point->seconds > 0 ? point->peak : UNKNOWN));
            seconds += point->seconds;
        }
        if (seconds > 0)
            json_array_append_new(list, json_pack("{ss sn sn sO sO}", "name",
                                                  series_metric(s)->series.name, "node", "device",
                                                  "mean", means, "peak", peaks));
    }
    return json_pack("{so so si so}", "start", json_measure(start), "step",
                     json_measure(step_of(self)), "points", count, "series", list);
}
