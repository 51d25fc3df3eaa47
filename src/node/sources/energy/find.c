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

static void add(GArray *gauges, struct gauge *gauge, const char *zone)
{
    g_autofree char *clean = text_clean(zone, METER_NAME_SIZE - 8);
    g_strlcpy(gauge->meter.zone, clean, METER_NAME_SIZE);
    for (unsigned i = 0, twin = 1; i < gauges->len; i++) {
        const struct meter *other = &g_array_index(gauges, struct gauge, i).meter;
        if (other->source == gauge->meter.source && g_str_equal(other->zone, gauge->meter.zone))
            g_snprintf(gauge->meter.zone, METER_NAME_SIZE, "%s.%u", clean, ++twin);
    }
    if (gauges->len < GAUGE_LIMIT && g_utf8_validate(gauge->meter.path, -1, NULL))
        g_array_append_vals(gauges, gauge, 1);
}

static unsigned count_of(const GArray *gauges, enum meter_source source, const char *family)
{
    unsigned count = 0;
    for (unsigned i = 0; i < gauges->len; i++) {
        const struct meter *meter = &g_array_index(gauges, struct gauge, i).meter;
        count += meter->source == source && g_str_equal(meter->family, family);
    }
    return count;
}

/* A zone's package by the name of its parent folder, since the folders are numbered in hex. */
static char *name_rapl_zone(const root *node, const char *folder, const char *name)
{
    const char *last = strrchr(folder, ':');
    if (last == strchr(folder, ':'))
        return g_strdup(name);
    g_autofree char *parent = sysfs_line(node, POWERCAP "/%.*s/name", (int)(last - folder), folder);
    const char *package = parent ? text_after(parent, "package-") : NULL;
    return package ? g_strconcat(name, "-", package, NULL) : g_strdup(name);
}

static void set_rapl_family(struct meter *meter, const GArray *gauges, const char *name)
{
    g_autofree char *family = text_clean(name, METER_NAME_SIZE - 1);
    char *dash = strrchr(family, '-');
    double number = dash ? parse_count(dash + 1) : UNKNOWN;
    if (dash && number < GAUGE_LIMIT)
        *dash = '\0';
    g_strlcpy(meter->family, family, sizeof meter->family);
    meter->index = number < GAUGE_LIMIT ? (int)number : (int)count_of(gauges, METER_RAPL, family);
}

static bool has_rapl_zone(const GArray *gauges, const char *zone)
{
    for (unsigned i = 0; i < gauges->len; i++)
        if (g_str_equal(g_array_index(gauges, struct gauge, i).meter.zone, zone))
            return true;
    return false;
}

static void find_rapl_zone(GArray *gauges, const root *node, const char *folder)
{
    g_autofree char *name = sysfs_line(node, POWERCAP "/%s/name", folder);
    if (!name || !*name)
        return;
    g_autofree char *zone = name_rapl_zone(node, folder, name);
    if (strstr(folder, "-mmio") && has_rapl_zone(gauges, zone))
        return;
    struct gauge gauge = gauge_new(METER_RAPL, text_after(name, "package-") ? METER_OF_PACKAGE
                                               : g_str_equal(name, "dram")  ? METER_OF_MEMORY
                                                                            : METER_OF_PART);
    const char *path = gauge.meter.path;
    g_snprintf(gauge.meter.path, sizeof gauge.meter.path, POWERCAP "/%s", folder);
    g_strlcpy(gauge.energy_file, "energy_uj", sizeof gauge.energy_file);
    gauge.range = root_read_count(node, "%s/max_energy_range_uj", path) * gauge.scale;
    double limit = root_read_count(node, "%s/constraint_0_power_limit_uw", path) * gauge.scale;
    gauge.meter.values[METER_POWER_LIMIT] = limit > 0 ? limit : UNKNOWN;
    set_rapl_family(&gauge.meter, gauges, name);
    add(gauges, &gauge, zone);
}

/* An MI300A is a CPU and a GPU in one socket, and its GPU's meter covers both. */
static void yield_to_mi300a(GArray *gauges, const root *node)
{
    g_autoptr(GPtrArray) cards = sysfs_list(node, DRM);
    for (unsigned c = 0; c < cards->len; c++) {
        g_autofree char *path = g_build_filename(DRM, cards->pdata[c], "device/device", NULL);
        g_autofree char *id = sysfs_line(node, "%s", path);
        for (unsigned i = 0; g_strcmp0(id, MI300A_PCI_ID) == 0 && i < gauges->len; i++) {
            struct gauge *gauge = &g_array_index(gauges, struct gauge, i);
            gauge->meter.scope = METER_OF_PART;
            g_strlcpy(gauge->scope_file, path, sizeof gauge->scope_file);
        }
    }
}

/* The same zones may be offered again through MMIO, which therefore comes second. */
static void find_rapl(GArray *gauges, const root *node)
{
    static const char *const prefixes[] = { "intel-rapl:", "intel-rapl-mmio:" };
    g_autoptr(GPtrArray) folders = sysfs_list(node, POWERCAP);
    for (size_t p = 0; p < G_N_ELEMENTS(prefixes); p++)
        for (unsigned i = 0; i < folders->len; i++)
            if (g_str_has_prefix(folders->pdata[i], prefixes[p]))
                find_rapl_zone(gauges, node, folders->pdata[i]);
    yield_to_mi300a(gauges, node);
}

static void find_cray(GArray *gauges, const root *node)
{
    g_autoptr(GPtrArray) files = sysfs_list(node, CRAY);
    for (unsigned i = 0; i < files->len; i++) {
        const char *file = files->pdata[i];
        if (!g_str_equal(file, "energy") && !g_str_has_suffix(file, "_energy"))
            continue;
        int length = (int)(strlen(file) - strlen("energy"));
        struct gauge gauge = gauge_new(METER_CRAY, METER_OF_PART);
        gauge.scale = 1;
        g_strlcpy(gauge.meter.path, CRAY, sizeof gauge.meter.path);
        g_strlcpy(gauge.energy_file, file, sizeof gauge.energy_file);
        g_snprintf(gauge.power_file, sizeof gauge.power_file, "%.*spower", length, file);
        double cap = root_read_count(node, CRAY "/%s_cap", gauge.power_file);
        gauge.meter.values[METER_POWER_LIMIT] = cap > 0 ? cap : UNKNOWN;
        g_autofree char *zone = length ? g_strndup(file, length - 1) : g_strdup("node");
        add(gauges, &gauge, zone);
    }
}

/* Whether the file is the one to read of its sensor: a counter, a mean or a spot value. */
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

static void find_sensors(GArray *gauges, const root *node, const char *folder, const char *chip)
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
        struct gauge gauge = gauge_new(acpi ? METER_ACPI : METER_HWMON, METER_OF_PART);
        g_strlcpy(gauge.meter.path, folder, sizeof gauge.meter.path);
        g_strlcpy(*file == 'e' ? gauge.energy_file : gauge.power_file, file,
                  sizeof gauge.power_file);
        if (acpi) {
            g_snprintf(gauge.scope_file, sizeof gauge.scope_file, "%s/%s_oem_info", folder, sensor);
            g_autofree char *info = sysfs_line(node, "%s", gauge.scope_file);
            g_autofree char *clean = text_clean(info ?: "", METER_NAME_SIZE - 1);
            g_strlcpy(gauge.meter.label, clean, sizeof gauge.meter.label);
        }
        g_autofree char *zone =
            acpi ? g_strdup(chip) : g_strconcat(chip, "-", label && *label ? label : sensor, NULL);
        add(gauges, &gauge, zone);
    }
}

/* Older drivers, ACPI's among them, keep their files in the device's folder. */
static void find_hwmon(GArray *gauges, const root *node)
{
    g_autoptr(GPtrArray) chips = sysfs_list(node, HWMON);
    for (unsigned i = 0; i < chips->len; i++) {
        g_autofree char *own = g_build_filename(HWMON, chips->pdata[i], NULL);
        g_autofree char *device = g_build_filename(own, "device", NULL);
        g_autofree char *name =
            sysfs_line(node, "%s/name", own) ?: sysfs_line(node, "%s/name", device);
        if (!name || g_str_equal(name, "amdgpu")) /* which is read as a GPU */
            continue;
        unsigned before = gauges->len;
        find_sensors(gauges, node, own, name);
        if (gauges->len == before)
            find_sensors(gauges, node, device, name);
    }
}

/* Of several ACPI meters each covers a part, and only Grace's say which. */
static void choose_node_meters(GArray *gauges, char *const *zones)
{
    bool named = zones && *zones && !g_str_equal(*zones, "auto");
    bool cray = count_of(gauges, METER_CRAY, "") > 0;
    bool lone_acpi = count_of(gauges, METER_ACPI, "") == 1 && !cray;
    if (!named && !cray)
        grace_choose_node_meters(gauges);
    for (unsigned i = 0; i < gauges->len; i++) {
        struct meter *meter = &g_array_index(gauges, struct gauge, i).meter;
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

GArray *gauges_find(const root *node, unsigned sources, char *const *node_zones)
{
    GArray *gauges = g_array_new(FALSE, FALSE, sizeof(struct gauge));
    if (sources & 1U << METER_RAPL)
        find_rapl(gauges, node);
    if (sources & (1U << METER_ACPI | 1U << METER_HWMON))
        find_hwmon(gauges, node);
    if (sources & 1U << METER_CRAY)
        find_cray(gauges, node);
    grace_choose_cpu_meters(gauges);
    choose_node_meters(gauges, node_zones);
    return gauges;
}

void gauge_visit_files(const struct gauge *gauge, void (*visit)(const char *path, void *data),
                       void *data)
{
    const char *file = *gauge->energy_file ? gauge->energy_file : gauge->power_file;
    g_autofree char *label = g_strdup_printf("%.*s_label", (int)strcspn(file, "_"), file);
    g_autofree char *cap = g_strconcat(gauge->power_file, "_cap", NULL);
    const char *const names[] = {
        gauge->energy_file,           gauge->power_file, label, cap, "name", "max_energy_range_uj",
        "constraint_0_power_limit_uw"
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(gauge->meter.path, names[i], NULL);
        if (*names[i])
            visit(path, data);
    }
    if (*gauge->scope_file)
        visit(gauge->scope_file, data);
    /* An hwmon chip's name can stand above the folder with its sensors. */
    g_autofree char *above = g_path_get_dirname(gauge->meter.path);
    g_autofree char *name = g_build_filename(above, "name", NULL);
    visit(name, data);
}
