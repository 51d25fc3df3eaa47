#include "probe/power/meters.h"

#include <errno.h>

#include "probe/power/gauge.h"
#include "probe/sysfs.h"
#include "util/log.h"
#include "util/number.h"

#define SEARCH_SECONDS 60

struct meters {
    root *node;
    unsigned sources;
    GStrv node_zones;
    bool warns;

    GArray *gauges;
    double search_time;
    double gained[ENERGY_SOURCE_COUNT];
};

meters *meters_new_of(root *node, unsigned sources, char *const *node_zones)
{
    meters *self = g_new(meters, 1);
    *self = (meters){ .node = root_ref(node),
                      .sources = sources,
                      .node_zones = g_strdupv((char **)node_zones),
                      .gauges = g_array_new(FALSE, FALSE, sizeof(struct gauge)),
                      .search_time = -INFINITY };
    set_unknown(self->gained, ENERGY_SOURCE_COUNT);
    return self;
}

void meters_free(meters *self)
{
    if (!self)
        return;
    root_unref(self->node);
    g_strfreev(self->node_zones);
    g_array_unref(self->gauges);
    g_free(self);
}

void meters_warn(meters *self)
{
    self->warns = true;
}

static struct gauge *find_zone(const GArray *gauges, const struct meter *wanted)
{
    for (unsigned i = 0; i < gauges->len; i++) {
        struct gauge *gauge = &g_array_index(gauges, struct gauge, i);
        if (gauge->meter.source == wanted->source && g_str_equal(gauge->meter.zone, wanted->zone))
            return gauge;
    }
    return NULL;
}

/* A meter that has gone stays, so that its total goes on if it comes back. */
static void search(meters *self)
{
    g_autoptr(GArray) before = self->gauges;
    self->gauges = gauges_find(self->node, self->sources, self->node_zones);
    for (unsigned i = 0; i < before->len; i++) {
        const struct gauge *old = &g_array_index(before, struct gauge, i);
        struct gauge *found = find_zone(self->gauges, &old->meter);
        if (found && g_str_equal(found->energy_file, old->energy_file))
            found->state = old->state;
        else if (!found && self->gauges->len < GAUGE_LIMIT)
            g_array_append_vals(self->gauges, old, 1);
    }
}

static void warn(const struct gauge *gauge, int reason)
{
    const struct meter *meter = &gauge->meter;
    log_warning("the energy of %s is unknown: cannot read %s/%s: %s%s", meter->zone, meter->path,
                *gauge->energy_file ? gauge->energy_file : gauge->power_file, sysfs_reason(reason),
                reason == EACCES ? "; that needs root or CAP_DAC_READ_SEARCH" : "");
}

static double read_gauge(const meters *self, struct gauge *gauge, double now)
{
    const char *path = gauge->meter.path;
    double watts = UNKNOWN, counter = UNKNOWN;
    int reason = 0;
    if (*gauge->power_file)
        watts = sysfs_count(self->node, path, gauge->power_file, &reason) * gauge->scale;
    if (*gauge->energy_file)
        counter = sysfs_count(self->node, path, gauge->energy_file, &reason) * gauge->scale;
    double step = gauge_book(gauge, counter, watts, now);
    if (!known(step) && self->warns && !gauge->state.warned) {
        warn(gauge, reason);
        gauge->state.warned = true;
    }
    return step;
}

void meters_read(meters *self, double now)
{
    if (now - self->search_time >= SEARCH_SECONDS) {
        search(self);
        self->search_time = now;
    }
    for (unsigned i = 0; i < self->gauges->len; i++) {
        struct gauge *gauge = &g_array_index(self->gauges, struct gauge, i);
        double step = read_gauge(self, gauge, now);
        if (gauge->meter.scope == METER_OF_PART || !known(step))
            continue;
        enum energy_source source = gauge->meter.scope == METER_OF_NODE ? ENERGY_NODE : ENERGY_CPU;
        self->gained[source] = add_known(self->gained[source], step);
    }
}

double meters_gained(const meters *self, enum energy_source source)
{
    return self->gained[source];
}

void meters_list(const meters *self, GArray *list)
{
    for (unsigned i = 0; i < self->gauges->len; i++)
        g_array_append_vals(list, &g_array_index(self->gauges, struct gauge, i).meter, 1);
}
