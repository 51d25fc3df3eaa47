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

    GArray *meter_states;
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
                      .meter_states = g_array_new(FALSE, FALSE, sizeof(struct meter_state)),
                      .search_time = -INFINITY };
    return self;
}

void meters_free(meters *self)
{
    if (!self)
        return;
    root_unref(self->node);
    g_strfreev(self->node_zones);
    g_array_unref(self->meter_states);
    g_free(self);
}

void meters_warn(meters *self)
{
    self->warns = true;
}

static struct meter_state *find_zone(const GArray *meter_states, const struct meter *wanted)
{
    for (unsigned i = 0; i < meter_states->len; i++) {
        struct meter_state *meter_state = &g_array_index(meter_states, struct meter_state, i);
        if (meter_state->meter.source == wanted->source &&
            g_str_equal(meter_state->meter.zone, wanted->zone))
            return meter_state;
    }
    return NULL;
}

/* A meter that has vanished stays in the list, so that its total continues if it comes back. */
static void search(meters *self)
{
    g_autoptr(GArray) before = self->meter_states;
    self->meter_states = meter_states_find(self->node, self->sources, self->node_zones);
    for (unsigned i = 0; i < before->len; i++) {
        const struct meter_state *old = &g_array_index(before, struct meter_state, i);
        struct meter_state *found = find_zone(self->meter_states, &old->meter);
        if (found && g_str_equal(found->energy_file, old->energy_file))
            found->state = old->state;
        else if (!found && self->meter_states->len < METER_LIMIT)
            g_array_append_vals(self->meter_states, old, 1);
    }
}

static void warn(const struct meter_state *meter_state, int reason)
{
    const struct meter *meter = &meter_state->meter;
    const char *file =
        *meter_state->energy_file ? meter_state->energy_file : meter_state->power_file;
    if (meter->doubt == METER_READS_ZERO)
        log_warning("the energy of %s is unknown: %s/%s reads 0 W", meter->zone, meter->path, file);
    else
        log_warning("the energy of %s is unknown: cannot read %s/%s: %s%s", meter->zone,
                    meter->path, file, sysfs_reason(reason),
                    reason == EACCES ? "; that needs root or CAP_DAC_READ_SEARCH" : "");
}

static double read_meter(const meters *self, struct meter_state *meter_state, double now)
{
    const char *path = meter_state->meter.path;
    double watts = UNKNOWN, counter = UNKNOWN;
    int reason = 0;
    if (*meter_state->power_file)
        watts =
            sysfs_count(self->node, path, meter_state->power_file, &reason) * meter_state->scale;
    if (*meter_state->energy_file)
        counter =
            sysfs_count(self->node, path, meter_state->energy_file, &reason) * meter_state->scale;
    double step = meter_state_book(meter_state, counter, watts, now);
    if (!known(step) && self->warns && !meter_state->state.warned) {
        warn(meter_state, reason);
        meter_state->state.warned = true;
    }
    return step;
}

/* For the meter of a die, such as package-0-die-1, the first die of its package; otherwise NULL. */
static const struct meter_state *first_die(const meters *self,
                                           const struct meter_state *meter_state)
{
    if (!g_str_has_prefix(meter_state->meter.family, "package-"))
        return NULL;
    const struct meter_state *first = &g_array_index(self->meter_states, struct meter_state, 0);
    while (!g_str_equal(first->meter.family, meter_state->meter.family))
        first++;
    return first;
}

/* AMD has one counter for a package, which Linux before 6.12 can show once for each die. Intel's
 * dies have their own. To detect a duplicate, read the first die again: a copy of its counter lies
 * between the two readings, however long the reads take. */
static void compare_with_first_die(const meters *self, struct meter_state *meter_state)
{
    const struct meter_state *first = first_die(self, meter_state);
    if (!first || first == meter_state)
        return;
    double before = first->state.counter, own = meter_state->state.counter;
    double after =
        root_read_count(self->node, "%s/%s", first->meter.path, first->energy_file) * first->scale;
    if (known(after) && !first->state.failing && !meter_state->state.failing) {
        bool above = own >= before - SAME_COUNTER_JOULES,
             below = own <= after + SAME_COUNTER_JOULES;
        meter_state->state.repeats = after < before ? above || below : above && below;
        meter_state->meter.scope = first->meter.scope;
    }
    if (meter_state->state.repeats)
        meter_state->meter.scope = METER_OF_PART;
}

void meters_read(meters *self, double now)
{
    if (now - self->search_time >= SEARCH_SECONDS) {
        search(self);
        self->search_time = now;
    }
    self->answered[ENERGY_CPU] = self->answered[ENERGY_NODE] = false;
    for (unsigned i = 0; i < self->meter_states->len; i++) {
        struct meter_state *meter_state = &g_array_index(self->meter_states, struct meter_state, i);
        double step = read_meter(self, meter_state, now);
        compare_with_first_die(self, meter_state);
        if (meter_state->meter.scope == METER_OF_PART || !known(step))
            continue;
        enum energy_source source =
            meter_state->meter.scope == METER_OF_NODE ? ENERGY_NODE : ENERGY_CPU;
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
    for (unsigned i = 0; i < self->meter_states->len; i++)
        g_array_append_vals(list, &g_array_index(self->meter_states, struct meter_state, i).meter,
                            1);
}
