/* Finds the node's energy meters in sysfs (RAPL, hwmon, ACPI and Cray), and what each covers. */
#include "node/sources/energy/meter_state.h"

#include <string.h>

#include "node/sources/energy/grace.h"
#include "node/sysfs.h"
#include "util/number.h"
#include "util/text.h"

#define POWERCAP "/sys/class/powercap"
#define HWMON "/sys/class/hwmon"
#define CRAY "/sys/cray/pm_counters"
#define DRM "/sys/class/drm"
#define MI300A_PCI_ID "0x74a0"

static void add(GArray *meter_states, struct meter_state *meter_state, const char *zone)
{
    g_autofree char *clean = text_clean(zone, METER_NAME_SIZE - 8);
    g_strlcpy(meter_state->meter.zone, clean, METER_NAME_SIZE);
    for (unsigned i = 0, twin = 1; i < meter_states->len; i++) {
        const struct meter *other = &g_array_index(meter_states, struct meter_state, i).meter;
        if (other->source == meter_state->meter.source &&
            g_str_equal(other->zone, meter_state->meter.zone))
            g_snprintf(meter_state->meter.zone, METER_NAME_SIZE, "%s.%u", clean, ++twin);
    }
    if (meter_states->len < METER_LIMIT && g_utf8_validate(meter_state->meter.path, -1, NULL))
        g_array_append_vals(meter_states, meter_state, 1);
}

static unsigned count_of(const GArray *meter_states, enum meter_source source, const char *family)
{
    unsigned count = 0;
    for (unsigned i = 0; i < meter_states->len; i++) {
        const struct meter *meter = &g_array_index(meter_states, struct meter_state, i).meter;
        count += meter->source == source && g_str_equal(meter->family, family);
    }
    return count;
}

/* Takes a subzone's package number from its parent's name file, since directories count in hex. */
static char *name_rapl_zone(const root *node, const char *folder, const char *name)
{
    const char *last = strrchr(folder, ':');
    if (last == strchr(folder, ':'))
        return g_strdup(name);
    g_autofree char *parent = sysfs_line(node, POWERCAP "/%.*s/name", (int)(last - folder), folder);
    const char *package = parent ? text_after(parent, "package-") : NULL;
    return package ? g_strconcat(name, "-", package, NULL) : g_strdup(name);
}

static void set_rapl_family(struct meter *meter, const GArray *meter_states, const char *name)
{
    g_autofree char *family = text_clean(name, METER_NAME_SIZE - 1);
    char *dash = strrchr(family, '-');
    double number = dash ? parse_count(dash + 1) : UNKNOWN;
    if (dash && number < METER_LIMIT)
        *dash = '\0';
    g_strlcpy(meter->family, family, sizeof meter->family);
    meter->index =
        number < METER_LIMIT ? (int)number : (int)count_of(meter_states, METER_RAPL, family);
}

static bool has_rapl_zone(const GArray *meter_states, const char *zone)
{
    for (unsigned i = 0; i < meter_states->len; i++)
        if (g_str_equal(g_array_index(meter_states, struct meter_state, i).meter.zone, zone))
            return true;
    return false;
}

static void find_rapl_zone(GArray *meter_states, const root *node, const char *folder)
{
    g_autofree char *name = sysfs_line(node, POWERCAP "/%s/name", folder);
    if (!name || !*name)
        return;
    g_autofree char *zone = name_rapl_zone(node, folder, name);
    if (strstr(folder, "-mmio") && has_rapl_zone(meter_states, zone))
        return;
    struct meter_state meter_state =
        meter_state_new(METER_RAPL, text_after(name, "package-") ? METER_OF_PACKAGE
                                    : g_str_equal(name, "dram")  ? METER_OF_MEMORY
                                                                 : METER_OF_PART);
    const char *path = meter_state.meter.path;
    g_snprintf(meter_state.meter.path, sizeof meter_state.meter.path, POWERCAP "/%s", folder);
    g_strlcpy(meter_state.energy_file, "energy_uj", sizeof meter_state.energy_file);
    meter_state.range = root_read_count(node, "%s/max_energy_range_uj", path) * meter_state.scale;
    double limit =
        root_read_count(node, "%s/constraint_0_power_limit_uw", path) * meter_state.scale;
    meter_state.meter.values[METER_POWER_LIMIT] = limit > 0 ? limit : UNKNOWN;
    set_rapl_family(&meter_state.meter, meter_states, name);
    add(meter_states, &meter_state, zone);
}

/* An MI300A is a CPU and a GPU in one socket, and its GPU's meter covers both. */
static void yield_to_mi300a(GArray *meter_states, const root *node)
{
    g_autoptr(GPtrArray) cards = sysfs_list(node, DRM);
    for (unsigned c = 0; c < cards->len; c++) {
        g_autofree char *path = g_build_filename(DRM, cards->pdata[c], "device/device", NULL);
        g_autofree char *id = sysfs_line(node, "%s", path);
        for (unsigned i = 0; g_strcmp0(id, MI300A_PCI_ID) == 0 && i < meter_states->len; i++) {
            struct meter_state *meter_state = &g_array_index(meter_states, struct meter_state, i);
            meter_state->meter.scope = METER_OF_PART;
            g_strlcpy(meter_state->scope_file, path, sizeof meter_state->scope_file);
        }
    }
}

/* The same zones may be offered again through MMIO, which therefore comes second. */
static void find_rapl(GArray *meter_states, const root *node)
{
    static const char *const prefixes[] = { "intel-rapl:", "intel-rapl-mmio:" };
    g_autoptr(GPtrArray) folders = sysfs_list(node, POWERCAP);
    for (size_t p = 0; p < G_N_ELEMENTS(prefixes); p++)
        for (unsigned i = 0; i < folders->len; i++)
            if (g_str_has_prefix(folders->pdata[i], prefixes[p]))
                find_rapl_zone(meter_states, node, folders->pdata[i]);
    yield_to_mi300a(meter_states, node);
}

static void find_cray(GArray *meter_states, const root *node)
{
    g_autoptr(GPtrArray) files = sysfs_list(node, CRAY);
    for (unsigned i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        if (!g_str_equal(file, "energy") && !g_str_has_suffix(file, "_energy"))
            continue;
        int length = (int)(strlen(file) - strlen("energy"));
        struct meter_state meter_state = meter_state_new(METER_CRAY, METER_OF_PART);
        meter_state.scale = 1;
        g_strlcpy(meter_state.meter.path, CRAY, sizeof meter_state.meter.path);
        g_strlcpy(meter_state.energy_file, file, sizeof meter_state.energy_file);
        g_snprintf(meter_state.power_file, sizeof meter_state.power_file, "%.*spower", length,
                   file);
        double cap = root_read_count(node, CRAY "/%s_cap", meter_state.power_file);
        meter_state.meter.values[METER_POWER_LIMIT] = cap > 0 ? cap : UNKNOWN;
        g_autofree char *zone = length ? g_strndup(file, length - 1) : g_strdup("node");
        add(meter_states, &meter_state, zone);
    }
}

/* Whether this is the best file of its sensor: a counter, else a mean, else an instant value. */
static bool is_sensor(const root *node, const char *folder, const char *file)
{
    const char *at = text_after(file, "energy") ?: text_after(file, "power");
    uint64_t number;
    if (!at || !scan_digits(&at, &number))
        return false;
    if (*file == 'e')
        return g_str_equal(at, "_input");
    if (root_exists(node, "%s/energy%u_input", folder, (unsigned)number))
        return false;
    return g_str_equal(at, "_average") ||
           (g_str_equal(at, "_input") &&
            !root_exists(node, "%s/power%u_average", folder, (unsigned)number));
}

static void find_sensors(GArray *meter_states, const root *node, const char *folder,
                         const char *chip)
{
    bool acpi = g_str_equal(chip, "power_meter");
    g_autoptr(GPtrArray) files = sysfs_list(node, "%s", folder);
    for (unsigned i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        if (!is_sensor(node, folder, file))
            continue;
        g_autofree char *sensor = g_strndup(file, strcspn(file, "_"));
        g_autofree char *label = sysfs_line(node, "%s/%s_label", folder, sensor);
        /* amd_energy has a counter for every core, each read with an interrupt to that core. */
        if (label && g_str_has_prefix(label, "Ecore"))
            continue;
        struct meter_state meter_state =
            meter_state_new(acpi ? METER_ACPI : METER_HWMON, METER_OF_PART);
        g_strlcpy(meter_state.meter.path, folder, sizeof meter_state.meter.path);
        g_strlcpy(*file == 'e' ? meter_state.energy_file : meter_state.power_file, file,
                  sizeof meter_state.power_file);
        if (acpi) {
            g_snprintf(meter_state.scope_file, sizeof meter_state.scope_file, "%s/%s_oem_info",
                       folder, sensor);
            g_autofree char *info = sysfs_line(node, "%s", meter_state.scope_file);
            g_autofree char *clean = text_clean(info ?: "", METER_NAME_SIZE - 1);
            g_strlcpy(meter_state.meter.label, clean, sizeof meter_state.meter.label);
        }
        g_autofree char *zone =
            acpi ? g_strdup(chip) : g_strconcat(chip, "-", label && *label ? label : sensor, NULL);
        add(meter_states, &meter_state, zone);
    }
}

/* Older drivers, ACPI's among them, keep their files in the device's directory. */
static void find_hwmon(GArray *meter_states, const root *node)
{
    g_autoptr(GPtrArray) chips = sysfs_list(node, HWMON);
    for (unsigned i = 0; i < chips->len; i++) {
        g_autofree char *own = g_build_filename(HWMON, chips->pdata[i], NULL);
        g_autofree char *device = g_build_filename(own, "device", NULL);
        g_autofree char *name =
            sysfs_line(node, "%s/name", own) ?: sysfs_line(node, "%s/name", device);
        if (!name || g_str_equal(name, "amdgpu")) /* which is read as a GPU */
            continue;
        unsigned before = meter_states->len;
        find_sensors(meter_states, node, own, name);
        if (meter_states->len == before)
            find_sensors(meter_states, node, device, name);
    }
}

/* Marks the meters that add up to the whole node. Where there are several ACPI meters, each covers
 * only a part of it, and only Grace's labels say which. */
static void choose_node_meters(GArray *meter_states, char *const *zones)
{
    bool named = zones && *zones && !g_str_equal(*zones, "auto");
    bool cray = count_of(meter_states, METER_CRAY, "") > 0;
    bool lone_acpi = count_of(meter_states, METER_ACPI, "") == 1 && !cray;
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

GArray *meter_states_find(const root *node, unsigned sources, char *const *node_zones)
{
    GArray *meter_states = g_array_new(FALSE, FALSE, sizeof(struct meter_state));
    if (sources & 1U << METER_RAPL)
        find_rapl(meter_states, node);
    if (sources & (1U << METER_ACPI | 1U << METER_HWMON))
        find_hwmon(meter_states, node);
    if (sources & 1U << METER_CRAY)
        find_cray(meter_states, node);
    grace_choose_cpu_meters(meter_states);
    choose_node_meters(meter_states, node_zones);
    return meter_states;
}

void meter_state_visit_files(const struct meter_state *meter_state,
                             void (*visit)(const char *path, void *data), void *data)
{
    const char *file =
        *meter_state->energy_file ? meter_state->energy_file : meter_state->power_file;
    g_autofree char *label = g_strdup_printf("%.*s_label", (int)strcspn(file, "_"), file);
    g_autofree char *cap = g_strconcat(meter_state->power_file, "_cap", NULL);
    const char *const names[] = {
        meter_state->energy_file, meter_state->power_file,      label, cap, "name",
        "max_energy_range_uj",    "constraint_0_power_limit_uw"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(meter_state->meter.path, names[i], NULL);
        if (*names[i])
            visit(path, data);
    }
    if (*meter_state->scope_file)
        visit(meter_state->scope_file, data);
    /* An hwmon chip's name file can be in the parent of the directory with its sensors. */
    g_autofree char *above = g_path_get_dirname(meter_state->meter.path);
    g_autofree char *name = g_build_filename(above, "name", NULL);
    visit(name, data);
}
