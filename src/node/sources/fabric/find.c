/* Finds the node's fabric ports in sysfs: RDMA devices, Slingshot and Ethernet interfaces. */
#include "node/sources/fabric/port.h"

#include <fnmatch.h>
#include <string.h>

#include "node/sources/fabric/counters.h"
#include "node/sysfs.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"

#define VERBS_DEVICES "sys/class/infiniband"
#define SLINGSHOT_DEVICES "sys/class/cxi"
#define ETHERNET_TYPE 1

struct search {
    const root *node;
    char *const *patterns;
    GArray *ports;
};

/* If the patterns are all exclusions, every other device is wanted. */
static bool is_wanted(char *const *patterns, const char *device)
{
    bool selects = false, selected = false;
    for (char *const *pattern = patterns; *pattern; pattern++) {
        bool excludes = **pattern == '!', matches = fnmatch(*pattern + excludes, device, 0) == 0;
        if (excludes && matches)
            return false;
        selects |= !excludes;
        selected |= matches;
    }
    return selected || !selects;
}

/* Names go into both paths and outputs, so one that would need cleaning is not taken. */
static bool set_name(char field[RAIL_NAME_SIZE], const char *name)
{
    g_autofree char *clean = text_clean(name, RAIL_NAME_SIZE - 1);
    if (!clean || !*clean || strcmp(clean, name) != 0 || strchr(name, '/') || *name == '.')
        return false;
    g_strlcpy(field, name, RAIL_NAME_SIZE);
    return true;
}

static struct port *add(struct search *search, const char *device, int number, const char *folder)
{
    struct port port = { .rail.port = number };
    if (!is_wanted(search->patterns, device) || !set_name(port.rail.device, device))
        return NULL;
    if (search->ports->len == RAIL_LIMIT) {
        log_once("rail-limit", "this node has more than the limit of %d rails; choose with --rails",
                 RAIL_LIMIT);
        return NULL;
    }
    set_unknown(port.rail.values, RAIL_METRIC_COUNT);
    g_strlcpy(port.folder, folder, sizeof port.folder);
    g_array_append_val(search->ports, port);
    return &g_array_index(search->ports, struct port, search->ports->len - 1);
}

static enum rail_kind kind_of(const root *node, const char *device, const struct port *port)
{
    g_autofree char *adapter = g_strconcat(device, "/device", NULL);
    g_autofree char *driver = sysfs_uevent(node, adapter, "DRIVER");
    g_autofree char *layer = sysfs_line(node, "%s/link_layer", port->folder);
    if (root_exists(node, "%s/iface", device))
        return RAIL_USNIC;
    if (g_str_has_prefix(driver ?: port->rail.device, "hfi1"))
        return RAIL_OMNIPATH;
    if (g_str_has_prefix(driver ?: port->rail.device, "efa") || g_strcmp0(layer, "Unknown") == 0)
        return RAIL_EFA;
    return g_strcmp0(layer, "Ethernet") == 0 ? RAIL_ROCE : RAIL_INFINIBAND;
}

static void describe_verbs_port(const root *node, const char *device, struct port *port)
{
    struct rail *rail = &port->rail;
    rail->kind = kind_of(node, device, port);
    /* usNIC names its interface in the first file, and soft RoCE in the second. Neither counts
     * bytes, so the interface's counters are used. */
    g_autofree char *borrowed =
        sysfs_line(node, "%s/iface", device) ?: sysfs_line(node, "%s/parent", device);
    rail->counts_interface = set_name(rail->interface, borrowed);
    if (!rail->counts_interface && rail->kind == RAIL_ROCE) {
        g_autofree char *interface = sysfs_line(node, "%s/gid_attrs/ndevs/0", port->folder);
        set_name(rail->interface, interface);
    }
}

static void find_verbs_ports(struct search *search, const char *name)
{
    g_autofree char *device = g_strconcat(VERBS_DEVICES "/", name, NULL);
    g_autoptr(GPtrArray) numbers = sysfs_list(search->node, "%s/ports", device);
    for (unsigned i = 0; i < numbers->len; i++) {
        double number = parse_count(numbers->pdata[i]);
        g_autofree char *folder = g_strconcat(device, "/ports/", numbers->pdata[i], NULL);
        struct port *port = number < RAIL_LIMIT ? add(search, name, (int)number, folder) : NULL;
        if (port)
            describe_verbs_port(search->node, device, port);
    }
}

static void find_slingshot(struct search *search, const char *name)
{
    g_autofree char *folder = g_strconcat(SLINGSHOT_DEVICES "/", name, NULL);
    bool counts = root_exists(search->node, "%s/device/telemetry", folder);
    struct port *port = counts ? add(search, name, 1, folder) : NULL;
    if (!port)
        return;
    port->rail.kind = RAIL_SLINGSHOT;
    g_autoptr(GPtrArray) interfaces = sysfs_list(search->node, "%s/device/net", folder);
    if (interfaces->len > 0)
        set_name(port->rail.interface, interfaces->pdata[0]);
}

/* Whether another rail's bytes include the interface's. */
static bool is_counted(const GArray *ports, const char *interface)
{
    for (unsigned i = 0; i < ports->len; i++) {
        const struct rail *rail = &g_array_index(ports, struct port, i).rail;
        if ((rail->counts_interface || rail->kind == RAIL_SLINGSHOT) &&
            g_str_equal(rail->interface, interface))
            return true;
    }
    return false;
}

/* Bonds, bridges, VLANs and IPoIB repeat the traffic of a port, and veths come and go with
 * containers. They are taken only by their exact names. */
static bool is_physical_ethernet(const root *node, const char *name)
{
    if (g_str_equal(name, "lo") || root_exists(node, "sys/devices/virtual/net/%s", name))
        return false;
    double type = root_read_count(node, INTERFACES "/%s/type", name);
    return known_or(type, ETHERNET_TYPE) == ETHERNET_TYPE;
}

static void find_interface(struct search *search, const char *name)
{
    g_autofree char *folder = g_strconcat(INTERFACES "/", name, NULL);
    bool taken = g_strv_contains((const char *const *)search->patterns, name) ||
                 (is_physical_ethernet(search->node, name) && !is_counted(search->ports, name));
    taken = taken && root_exists(search->node, "%s/statistics", folder);
    struct port *port = taken ? add(search, name, 1, folder) : NULL;
    if (!port)
        return;
    port->rail.kind = RAIL_ETHERNET;
    set_name(port->rail.interface, name);
}

static int in_order(const void *a, const void *b)
{
    return rail_compare(&((const struct port *)a)->rail, &((const struct port *)b)->rail);
}

GArray *ports_find(const root *node, char *const *patterns)
{
    static const struct {
        const char *folder;
        void (*find)(struct search *, const char *);
    } classes[] = { { VERBS_DEVICES, find_verbs_ports },
                    { SLINGSHOT_DEVICES, find_slingshot },
                    { INTERFACES, find_interface } };
    struct search search = { node, patterns, g_array_new(FALSE, FALSE, sizeof(struct port)) };
    for (size_t c = 0; c < G_N_ELEMENTS(classes); c++) {
        g_autoptr(GPtrArray) names = sysfs_list(node, "%s", classes[c].folder);
        for (unsigned i = 0; i < names->len; i++)
            classes[c].find(&search, names->pdata[i]);
    }
    g_array_sort(search.ports, in_order);
    return search.ports;
}

static void visit_each(const char *folder, const char *files,
                       void (*visit)(const char *path, void *data), void *data)
{
    g_auto(GStrv) names = g_strsplit(files, " ", -1);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        visit(path, data);
    }
}

void port_visit_files(const struct port *port, void (*visit)(const char *path, void *data),
                      void *data)
{
    const struct rail *rail = &port->rail;
    g_autofree char *interface = g_strconcat(INTERFACES "/", rail->interface, NULL);
    g_autofree char *link = g_strconcat(port->folder, "/device/net/", rail->interface, NULL);
    if (*rail->interface)
        visit_each(interface, "type operstate speed", visit, data);
    if (rail->kind == RAIL_SLINGSHOT)
        visit_each(link, "type", visit, data);
    else if (rail->kind != RAIL_ETHERNET)
        visit_each(port->folder,
                   "state rate link_layer gid_attrs/ndevs/0 ../../iface ../../parent "
                   "../../device/uevent",
                   visit, data);
    for (const struct counter_source *source = NULL; (source = source_next(&port->rail, source));) {
        g_autofree char *folder = source_folder(&port->rail, port->folder, source);
        visit_each(folder, source->files, visit, data);
    }
}
