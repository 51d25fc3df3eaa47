#include "node/sources/gpu/amd/kfd.h"

#include "node/sources/gpu/device.h"
#include "node/sysfs.h"
#include "util/number.h"

#define KFD "sys/class/kfd/kfd"
/* A partition's number stands in the place of the PCI function. */
#define PARTITION_LIMIT 8

/* A card as KFD knows it, or one partition of a card. */
struct compute_node {
    double id;
    int minor, partition;
    struct gpu *device;
};

/* location_id is the PCI bus, device and function. */
static struct gpu *card_of(const GPtrArray *cards, const char *properties, int minor, int location)
{
    int domain = gpu_number(known_or(parse_keyed_count(properties, "domain"), 0));
    g_autofree char *slot =
        g_strdup_printf("%04x:%02x:%02x.", domain, location >> 8, (location & 0xff) >> 3);
    struct gpu *found = NULL;
    for (unsigned i = 0; i < cards->len; i++) {
        struct gpu *card = cards->pdata[i];
        if (minor > 0 && card->minor == minor)
            return card;
        if (!found && g_str_has_prefix(card->pci, slot))
            found = card;
    }
    if (found && found->minor < 0)
        found->minor = minor;
    return found;
}

/* Adds to *closed the number of compute nodes that device constraints keep us from reading. */
static GArray *find_compute_nodes(const root *node, const GPtrArray *cards, unsigned *closed)
{
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(struct compute_node));
    g_autoptr(GPtrArray) names = sysfs_list(node, KFD "/topology/nodes");
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *folder = g_strconcat(KFD "/topology/nodes/", names->pdata[i], NULL);
        double id = root_read_count(node, "%s/gpu_id", folder); /* 0 for a CPU */
        *closed += !known(id);
        g_autofree char *properties = id > 0 ? root_read(node, "%s/properties", folder) : NULL;
        if (!properties)
            continue;
        int minor = gpu_number(parse_keyed_count(properties, "drm_render_minor"));
        int location = gpu_number(parse_keyed_count(properties, "location_id"));
        const struct compute_node found = { id, minor, MAX(location, 0) % PARTITION_LIMIT,
                                            card_of(cards, properties, minor, location) };
        if (found.device)
            g_array_append_val(nodes, found);
    }
    return nodes;
}

static struct gpu *partition_new(const struct gpu *card, int number, unsigned count)
{
    struct gpu *partition = gpu_identity(card, card->values[GPU_UP]);
    partition->mig_enabled = false;
    partition->instance = number;
    partition->minor = -1;
    partition->fraction = 1.0 / count;
    gpu_set_index(partition, card->index);
    g_snprintf(partition->profile, sizeof partition->profile, "1of%u", count);
    return partition;
}

/* Inserts the partitions of the card at this place, and returns how many they are. */
static unsigned divide_card(GPtrArray *gpus, unsigned place, GArray *nodes, unsigned at_least)
{
    struct gpu *card = gpus->pdata[place];
    unsigned count = 0;
    for (unsigned i = 0; i < nodes->len; i++)
        count += g_array_index(nodes, struct compute_node, i).device == card;
    count = MIN(MAX(count, at_least), PARTITION_LIMIT);
    if (count < 2)
        return 0;
    card->mig_enabled = true;
    for (unsigned number = 0; number < count; number++) {
        struct gpu *partition = partition_new(card, (int)number, count);
        g_ptr_array_insert(gpus, (int)(place + 1 + number), partition);
        for (unsigned i = 0; i < nodes->len; i++) {
            struct compute_node *own = &g_array_index(nodes, struct compute_node, i);
            if (own->device == card && own->partition == partition->instance) {
                own->device = partition;
                partition->minor = own->minor;
            }
        }
    }
    gpu_begin_processes(card);
    return count;
}

static bool has_queue(const root *node, int pid, const GPtrArray *queues, double id)
{
    for (unsigned i = 0; i < queues->len; i++)
        if (root_read_count(node, KFD "/proc/%d/queues/%s/gpuid", pid, (char *)queues->pdata[i]) ==
            id)
            return true;
    return false;
}

/* A process has files for every device that it could open, so only memory or a queue shows use. */
static void read_process(const root *node, int pid, const GArray *compute_nodes)
{
    g_autoptr(GPtrArray) queues = sysfs_list(node, KFD "/proc/%d/queues", pid);
    for (unsigned i = 0; i < compute_nodes->len; i++) {
        const struct compute_node *on = &g_array_index(compute_nodes, struct compute_node, i);
        double bytes = root_read_count(node, KFD "/proc/%d/vram_%.0f", pid, on->id);
        if (bytes > 0 || has_queue(node, pid, queues, on->id))
            gpu_add_process(
                on->device,
                (struct gpu_process){ .pid = pid, .memory_bytes = bytes, .utilization = UNKNOWN });
    }
}

void kfd_read(const root *node, GPtrArray *cards, unsigned left_out)
{
    unsigned closed = 0;
    g_autoptr(GArray) nodes = find_compute_nodes(node, cards, &closed);
    closed -= MIN(closed, left_out);
    /* From inside a job most partitions cannot be read, so assume that all cards have as many. */
    unsigned all = nodes->len + closed;
    unsigned each = closed && cards->len && all % cards->len == 0 ? all / cards->len : 0;
    for (unsigned i = 0; i < cards->len; i++)
        i += divide_card(cards, i, nodes, each);
    for (unsigned i = 0; i < nodes->len; i++)
        gpu_begin_processes(g_array_index(nodes, struct compute_node, i).device);
    g_autoptr(GPtrArray) pids = sysfs_list(node, KFD "/proc");
    for (unsigned i = 0; i < pids->len; i++)
        read_process(node, gpu_number(parse_count(pids->pdata[i])), nodes);
}
