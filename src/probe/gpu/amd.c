#include "probe/gpu/amd.h"

#include <string.h>

#include "probe/gpu/device.h"
#include "probe/sysfs.h"
#include "util/number.h"
#include "util/text.h"

#define DRM "sys/class/drm"
#define KFD "sys/class/kfd/kfd"

/* A card as KFD knows it. One in a partitioned mode has several of these. */
struct compute_node {
    double id;
    struct gpu *card;
};

/* The device folders of the cards. Connectors, such as card1-DP-1, are left out; so are the further
 * partitions of a card, which have another driver. */
static GPtrArray *find_cards(const root *node)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) names = sysfs_list(node, DRM);
    for (unsigned i = 0; i < names->len && folders->len < GPU_CARD_LIMIT; i++) {
        if (!known(parse_count(text_after(names->pdata[i], "card"))))
            continue;
        g_autofree char *folder = g_strconcat(DRM "/", names->pdata[i], "/device", NULL);
        g_autofree char *driver = sysfs_uevent(node, folder, "DRIVER");
        if (g_strcmp0(driver, "amdgpu") == 0)
            g_ptr_array_add(folders, g_steal_pointer(&folder));
    }
    return folders;
}

bool amd_gpus_exist(const root *node)
{
    g_autoptr(GPtrArray) folders = find_cards(node);
    return folders->len > 0;
}

/* The number after prefix in the first name of the folder that has one, or -1. */
static int numbered_entry(const root *node, const char *folder, const char *below,
                          const char *prefix)
{
    g_autoptr(GPtrArray) names = sysfs_list(node, "%s/%s", folder, below);
    int number = -1;
    for (unsigned i = 0; i < names->len && number < 0; i++)
        number = gpu_number(parse_count(text_after(names->pdata[i], prefix)));
    return number;
}

static void identify(struct gpu *card, const root *node, const char *folder)
{
    g_autofree char *address = sysfs_uevent(node, folder, "PCI_SLOT_NAME");
    g_autofree char *serial = sysfs_line(node, "%s/unique_id", folder);
    g_autofree char *product = sysfs_line(node, "%s/product_name", folder);
    g_autofree char *type = sysfs_line(node, "%s/device", folder);
    g_autofree char *uuid = g_strconcat("GPU-", serial, NULL);
    g_autofree char *unnamed = g_strconcat("AMD GPU ", type, NULL);
    card->amd = true;
    gpu_set_pci(card, address ?: "");
    if (serial && serial[strspn(serial, "0")])
        gpu_set_uuid(card, uuid);
    gpu_set_text(card->model, product && *product ? product : g_strchomp(unnamed));
    card->minor = numbered_entry(node, folder, "drm", "renderD");
}

/* Which of two files a card has depends on its generation. */
static double either(const root *node, const char *folder, const char *first, const char *second)
{
    double value = root_read_count(node, "%s/%s", folder, first);
    return known(value) ? value : root_read_count(node, "%s/%s", folder, second);
}

static void read_sensors(struct gpu *card, const root *node, const char *folder)
{
    gpu_set(card, GPU_UTILIZATION, root_read_count(node, "%s/gpu_busy_percent", folder) / 100);
    gpu_set(card, GPU_MEMORY_UTILIZATION,
            root_read_count(node, "%s/mem_busy_percent", folder) / 100);
    g_autofree char *chip =
        g_strdup_printf("%s/hwmon/hwmon%d", folder, numbered_entry(node, folder, "hwmon", "hwmon"));
    gpu_set(card, GPU_POWER, either(node, chip, "power1_average", "power1_input") / 1e6);
    gpu_set(card, GPU_POWER_LIMIT, root_read_count(node, "%s/power1_cap", chip) / 1e6);
    gpu_set(card, GPU_ENERGY, root_read_count(node, "%s/energy1_input", chip) / 1e6);
    gpu_set(card, GPU_TEMPERATURE, either(node, chip, "temp1_input", "temp2_input") / 1e3);
}

static struct gpu *read_card(const root *node, const char *folder)
{
    struct gpu *card = gpu_new();
    identify(card, node, folder);
    gpu_set(card, GPU_MEMORY_TOTAL, root_read_count(node, "%s/mem_info_vram_total", folder));
    gpu_set(card, GPU_MEMORY_USED, root_read_count(node, "%s/mem_info_vram_used", folder));
    /* Reading a sensor would wake a card that sleeps. */
    g_autofree char *status = sysfs_line(node, "%s/power/runtime_status", folder);
    if (g_strcmp0(status, "suspended") == 0)
        card->values[GPU_UTILIZATION] = 0;
    else
        read_sensors(card, node, folder);
    card->values[GPU_UP] =
        known(add_known(card->values[GPU_MEMORY_TOTAL], card->values[GPU_UTILIZATION]));
    return card;
}

static int by_address(const void *a, const void *b)
{
    return strcmp((*(struct gpu *const *)a)->pci, (*(struct gpu *const *)b)->pci);
}

/* A card with no serial number of its own goes by its address. */
static void number_cards(GPtrArray *cards)
{
    g_ptr_array_sort(cards, by_address);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < cards->len; i++) {
        struct gpu *card = cards->pdata[i];
        gpu_set_index(card, (int)i);
        g_autofree char *by_place = g_strconcat("GPU-", *card->pci ? card->pci : card->label, NULL);
        if (!*card->uuid || g_hash_table_contains(taken, card->uuid))
            gpu_set_uuid(card, by_place);
        g_hash_table_add(taken, card->uuid);
    }
}

/* location_id is the PCI bus, device and function, with a partition's number in the last. */
static struct gpu *card_of(const GPtrArray *cards, const char *properties)
{
    int minor = gpu_number(parse_keyed_count(properties, "drm_render_minor"));
    int location = gpu_number(parse_keyed_count(properties, "location_id"));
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

static GArray *find_compute_nodes(const root *node, const GPtrArray *cards)
{
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(struct compute_node));
    g_autoptr(GPtrArray) names = sysfs_list(node, KFD "/topology/nodes");
    for (unsigned i = 0; i < names->len; i++) {
        g_autofree char *folder = g_strconcat(KFD "/topology/nodes/", names->pdata[i], NULL);
        double id = root_read_count(node, "%s/gpu_id", folder); /* 0 for a CPU */
        g_autofree char *properties = id > 0 ? root_read(node, "%s/properties", folder) : NULL;
        const struct compute_node found = { id, properties ? card_of(cards, properties) : NULL };
        if (!found.card)
            continue;
        gpu_begin_processes(found.card);
        g_array_append_val(nodes, found);
    }
    return nodes;
}

static bool has_queue(const root *node, int pid, const GPtrArray *queues, double id)
{
    for (unsigned i = 0; i < queues->len; i++)
        if (root_read_count(node, KFD "/proc/%d/queues/%s/gpuid", pid, (char *)queues->pdata[i]) ==
            id)
            return true;
    return false;
}

/* A process has files for every card that it could open, so only memory or a queue shows use. */
static void read_process(const root *node, int pid, const GArray *compute_nodes)
{
    g_autoptr(GPtrArray) queues = sysfs_list(node, KFD "/proc/%d/queues", pid);
    for (unsigned i = 0; i < compute_nodes->len; i++) {
        const struct compute_node *on = &g_array_index(compute_nodes, struct compute_node, i);
        double bytes = root_read_count(node, KFD "/proc/%d/vram_%.0f", pid, on->id);
        if (!(bytes > 0) && !has_queue(node, pid, queues, on->id))
            continue;
        struct gpu_process *listed = gpu_find_process(on->card, pid);
        if (listed)
            listed->memory_bytes = add_known(listed->memory_bytes, bytes);
        else
            gpu_add_process(
                on->card,
                (struct gpu_process){ .pid = pid, .memory_bytes = bytes, .utilization = UNKNOWN });
    }
}

struct gpu_reading *amd_gpus_read(const root *node)
{
    struct gpu_reading *reading = gpu_reading_new();
    gpu_set_text(reading->backend, "amdgpu");
    g_autofree char *version = sysfs_line(node, "sys/module/amdgpu/version");
    gpu_set_text(reading->driver, version);
    g_autoptr(GPtrArray) folders = find_cards(node);
    for (unsigned i = 0; i < folders->len; i++)
        g_ptr_array_add(reading->gpus, read_card(node, folders->pdata[i]));
    number_cards(reading->gpus);

    g_autoptr(GArray) compute_nodes = find_compute_nodes(node, reading->gpus);
    g_autoptr(GPtrArray) pids = sysfs_list(node, KFD "/proc");
    for (unsigned i = 0; i < pids->len; i++)
        read_process(node, gpu_number(parse_count(pids->pdata[i])), compute_nodes);
    return reading;
}
