/* The back ends whose meters are files in sysfs: RAPL, hwmon with ACPI, and Cray. */
#include <errno.h>
#include <string.h>

#include "node/sources/energy/backend.h"
#include "node/sysfs.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#define POWERCAP "/sys/class/powercap"
#define HWMON "/sys/class/hwmon"
#define CRAY "/sys/cray/pm_counters"
#define DRM "/sys/class/drm"
#define MI300A_PCI_ID "0x74a0"
/* RAPL is updated every millisecond, so two dies' views of one counter differ by less than this. */
#define SAME_COUNTER_JOULES 1

static void add(GArray *meter_states, struct meter_state *meter_state, const char *zone)
{
    meter_state->has_counter = *meter_state->energy_file;
    meter_states_add(meter_states, meter_state, zone);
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
    meter->index = number < METER_LIMIT ? (int)number
                                        : (int)meter_states_count(meter_states, METER_RAPL, family);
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

/* For the meter of a die, such as package-0-die-1, the first die of its package; otherwise NULL. */
static const struct meter_state *first_die(const GArray *meter_states,
                                           const struct meter_state *meter_state)
{
    if (!g_str_has_prefix(meter_state->meter.family, "package-"))
        return NULL;
    const struct meter_state *first = &g_array_index(meter_states, struct meter_state, 0);
    while (!g_str_equal(first->meter.family, meter_state->meter.family))
        first++;
    return first;
}

/* AMD has one counter for a package, which Linux before 6.12 can show once for each die. Intel's
 * dies have their own. To detect a duplicate, read the first die again: a copy of its counter lies
 * between the two readings, however long the reads take. */
static void compare_with_first_die(struct meter_state *meter_state, const GArray *meter_states,
                                   const root *node)
{
    const struct meter_state *first = first_die(meter_states, meter_state);
    if (!first || first == meter_state)
        return;
    double before = first->state.counter, own = meter_state->state.counter;
    double after =
        root_read_count(node, "%s/%s", first->meter.path, first->energy_file) * first->scale;
    if (known(after) && !first->state.failing && !meter_state->state.failing) {
        bool above = own >= before - SAME_COUNTER_JOULES,
             below = own <= after + SAME_COUNTER_JOULES;
        meter_state->state.repeats = after < before ? above || below : above && below;
        meter_state->meter.scope = first->meter.scope;
    }
    if (meter_state->state.repeats)
        meter_state->meter.scope = METER_OF_PART;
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

static const char *main_file(const struct meter_state *meter_state)
{
    return meter_state->has_counter ? meter_state->energy_file : meter_state->power_file;
}

static void read_files(const struct meter_state *meter_state, const root *node,
                       struct meter_reading *reading, GError **error)
{
    const char *path = meter_state->meter.path;
    int reason = 0;
    if (*meter_state->power_file)
        reading->watts =
            sysfs_count(node, path, meter_state->power_file, &reason) * meter_state->scale;
    if (meter_state->has_counter)
        reading->joules =
            sysfs_count(node, path, meter_state->energy_file, &reason) * meter_state->scale;
    if (!known(meter_state->has_counter ? reading->joules : reading->watts))
        fail_with(error, "cannot read %s/%s: %s%s", path, main_file(meter_state),
                  sysfs_reason(reason),
                  reason == EACCES ? "; that needs root or CAP_DAC_READ_SEARCH" : "");
}

static void visit_files(const struct meter_state *meter_state,
                        void (*visit)(const char *path, void *data), void *data)
{
    const char *file = main_file(meter_state);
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

const struct meter_backend rapl_backend = { false, find_rapl, read_files, compare_with_first_die,
                                            visit_files };
const struct meter_backend hwmon_backend = { true, find_hwmon, read_files, NULL, visit_files };
const struct meter_backend cray_backend = { true, find_cray, read_files, NULL, visit_files };
