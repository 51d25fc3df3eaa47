#include "node/sources/energy/meters.h"

#include "node/sources/energy/backend.h"
#include "node/sources/energy/grace.h"
#include "util/log.h"
#include "util/number.h"

#define SEARCH_SECONDS 60

static const struct meter_backend *const backends[] = { &rapl_backend, &hwmon_backend,
                                                        &cray_backend };

struct meters {
    root *node;
    bool blocking;
    GStrv node_zones;

    GArray *meter_states;
    double search_time;
    double gained[ENERGY_SOURCE_COUNT];
    bool answered[ENERGY_SOURCE_COUNT];
};

meters *meters_new(root *node, bool blocking, char *const *node_zones)
{
    meters *self = g_new(meters, 1);
    *self = (meters){ .node = root_ref(node),
                      .blocking = blocking,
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

/* Marks the meters that add up to the whole node. Where there are several ACPI meters, each covers
 * only a part of it, and only Grace's labels say which. */
static void choose_node_meters(GArray *meter_states, char *const *zones)
{
    bool named = zones && *zones && !g_str_equal(*zones, "auto");
    bool cray = meter_states_count(meter_states, METER_CRAY, "") > 0;
    bool lone_acpi = meter_states_count(meter_states, METER_ACPI, "") == 1 && !cray;
    if (!named && !cray)
        grace_choose_node_meters(meter_states);
    for (unsigned i = 0; i < meter_states->len; i++) {
        struct meter *meter = &g_array_index(meter_states, struct meter_state, i).meter;
        bool whole = meter->source == METER_CRAY
                         ? g_str_equal(meter->zone, "node")
                         : meter->source == METER_ACPI && lone_acpi && !grace_has_meter(meter);
        if (named)
            whole = meter->source != METER_RAPL &&
                    g_strv_contains((const char *const *)zones, meter->zone);
        if (whole)
            meter->scope = METER_OF_NODE;
    }
}

static void find_with(const struct meter_backend *backend, GArray *meter_states, const root *node)
{
    unsigned first = meter_states->len;
    backend->find(meter_states, node);
    for (unsigned i = first; i < meter_states->len; i++)
        g_array_index(meter_states, struct meter_state, i).backend = backend;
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
    self->meter_states = g_array_new(FALSE, FALSE, sizeof(struct meter_state));
    for (size_t b = 0; b < G_N_ELEMENTS(backends); b++)
        if (backends[b]->blocks == self->blocking)
            find_with(backends[b], self->meter_states, self->node);
    grace_choose_cpu_meters(self->meter_states);
    choose_node_meters(self->meter_states, self->node_zones);
    for (unsigned i = 0; i < before->len; i++) {
        const struct meter_state *old = &g_array_index(before, struct meter_state, i);
        struct meter_state *found = find_zone(self->meter_states, &old->meter);
        if (found && found->has_counter == old->has_counter)
            found->state = old->state;
        else if (!found && self->meter_states->len < METER_LIMIT)
            g_array_append_vals(self->meter_states, old, 1);
    }
}

static double read_meter(const meters *self, struct meter_state *meter_state, double now)
{
    const struct meter_backend *backend = meter_state->backend;
    const struct meter *meter = &meter_state->meter;
    struct meter_reading reading = { UNKNOWN, UNKNOWN };
    g_autoptr(GError) error = NULL;
    backend->read(meter_state, self->node, &reading, &error);
    double step = meter_state_book(meter_state, reading.joules, reading.watts, now);
    if (!known(step) && !meter_state->state.warned) {
        g_autofree char *value = g_strdup_printf("%s reads %.0f W", meter->path, reading.watts);
        log_warning("the energy of %s is unknown: %s", meter->zone, error ? error->message : value);
        meter_state->state.warned = true;
    }
    if (backend->check_overlap)
        backend->check_overlap(meter_state, self->meter_states, self->node);
    return step;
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

void meters_visit_files(const root *node, void (*visit)(const char *path, void *data), void *data)
{
    for (size_t b = 0; b < G_N_ELEMENTS(backends); b++) {
        if (!backends[b]->visit_files)
            continue;
        g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct meter_state));
        backends[b]->find(found, node);
        for (unsigned i = 0; i < found->len; i++)
            backends[b]->visit_files(&g_array_index(found, struct meter_state, i), visit, data);
    }
}
