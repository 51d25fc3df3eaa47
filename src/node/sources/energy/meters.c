#include "node/sources/energy/meters.h"

#include <errno.h>

#include "node/sources/energy/meter_state.h"
#include "node/sysfs.h"
#include "util/log.h"
#include "util/number.h"

#define SEARCH_SECONDS 60
/* RAPL is updated every millisecond, so two dies' views of one counter differ by less than this. */
#define SAME_COUNTER_JOULES 1

struct meters {
    root *node;
    unsigned sources;
    GStrv node_zones;
    bool warns;

    GArray *gauges;
    double search_time;
    double gained[ENERGY_SOURCE_COUNT];
    bool answered[ENERGY_SOURCE_COUNT];
};

meters *meters_new_of(root *node, unsigned sources, char *const *node_zones)
{
    meters *self = g_new(meters, 1);
    *self = (meters){ .node = root_ref(node),
                      .sources = sources,
                      .node_zones = g_strdupv((char **)node_zones),
                      .gauges = g_array_new(FALSE, FALSE, sizeof(struct gauge)),
                      .search_time = -INFINITY };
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
    const char *file = *gauge->energy_file ? gauge->energy_file : gauge->power_file;
    if (meter->doubt == METER_READS_ZERO)
        log_warning("the energy of %s is unknown: %s/%s reads 0 W", meter->zone, meter->path, file);
    else
        log_warning("the energy of %s is unknown: cannot read %s/%s: %s%s", meter->zone,
                    meter->path, file, sysfs_reason(reason),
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

/* Of the package that the gauge is a die of, as in package-0-die-1; or NULL. */
static const struct gauge *first_die(const meters *self, const struct gauge *gauge)
{
    if (!g_str_has_prefix(gauge->meter.family, "package-"))
        return NULL;
    const struct gauge *first = &g_array_index(self->gauges, struct gauge, 0);
    while (!g_str_equal(first->meter.family, gauge->meter.family))
        first++;
    return first;
}

/* AMD has one counter for a package, which Linux before 6.12 can show once for each die. Intel's
 * dies have their own. A counter that is the same lies between two readings of the first die's,
 * however long the reads take. */
static void compare_with_first_die(const meters *self, struct gauge *gauge)
{
    const struct gauge *first = first_die(self, gauge);
    if (!first || first == gauge)
        return;
    double before = first->state.counter, own = gauge->state.counter;
    double after =
        root_read_count(self->node, "%s/%s", first->meter.path, first->energy_file) * first->scale;
    if (known(after) && !first->state.failing && !gauge->state.failing) {
        bool above = own >= before - SAME_COUNTER_JOULES,
             below = own <= after + SAME_COUNTER_JOULES;
        gauge->state.repeats = after < before ? above || below : above && below;
        gauge->meter.scope = first->meter.scope;
    }
    if (gauge->state.repeats)
        gauge->meter.scope = METER_OF_PART;
}

void meters_read(meters *self, double now)
{
    if (now - self->search_time >= SEARCH_SECONDS) {
        search(self);
        self->search_time = now;
    }
    self->answered[ENERGY_CPU] = self->answered[ENERGY_NODE] = false;
    for (unsigned i = 0; i < self->gauges->len; i++) {
        struct gauge *gauge = &g_array_index(self->gauges, struct gauge, i);
        double step = read_gauge(self, gauge, now);
        compare_with_first_die(self, gauge);
        if (gauge->meter.scope == METER_OF_PART || !known(step))
            continue;
        enum energy_source source = gauge->meter.scope == METER_OF_NODE ? ENERGY_NODE : ENERGY_CPU;
        self->gained[source] += step;
        self->answered[source] = true;
    }
}

double meters_gained(const meters *self, enum energy_source source)
{
    return self->answered[source] ? self->gained[source] : UNKNOWN;
}

void meters_list(const meters *self, GArray *list)
{
    for (unsigned i = 0; i < self->gauges->len; i++)
        g_array_append_vals(list, &g_array_index(self->gauges, struct gauge, i).meter, 1);
}
