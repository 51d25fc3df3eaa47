#include "node/sources/gpu/nvidia/smi/processes.h"

#include <string.h>

#include "node/sources/gpu/device.h"
#include "util/number.h"

#define PROCESS_END "</process_info>"

struct entry {
    int pid, instance;
    bool graphics_only, mps_client;
};

static const char *find(const char *from, const char *end, const char *wanted)
{
    return memmem(from, end - from, wanted, strlen(wanted));
}

static int number_in(const char *from, const char *end, const char *tag)
{
    const char *at = find(from, end, tag);
    uint64_t number;
    return at && (at += strlen(tag), scan_digits(&at, &number)) ? gpu_number((double)number) : -1;
}

/* All that is read here stands before the name, so no name can change a true entry. */
static struct entry read_entry(const char *from, const char *end)
{
    end = find(from, end, "<process_name>") ?: end;
    return (struct entry){ .pid = number_in(from, end, "<pid>"),
                           .instance = number_in(from, end, "<gpu_instance_id>"),
                           .graphics_only = find(from, end, "<type>G<"),
                           .mps_client = find(from, end, "<type>M") };
}

GArray *smi_cut_processes(const char *text, size_t length, GString *clean)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
    const char *end = text + length, *first = find(text, end, SMI_PROCESS_TAG) ?: end;
    g_string_append_len(clean, text, first - text);
    /* The true end of the last entry comes after every name. */
    const char *last = g_strrstr_len(first, end - first, PROCESS_END);
    for (const char *at = first, *next; last && at < last; at = next) {
        next = find(at + 1, last, SMI_PROCESS_TAG) ?: last;
        struct entry entry = read_entry(at, next);
        g_array_append_val(entries, entry);
    }
    if (last)
        g_string_append_len(clean, last + strlen(PROCESS_END), end - last - strlen(PROCESS_END));
    return entries;
}

static struct gpu *device_of(struct gpu **devices, unsigned count, int instance)
{
    for (unsigned i = 1; i < count; i++)
        if (devices[i]->instance == instance)
            return devices[i];
    return devices[0];
}

/* A line is "00000000:81:00.0, 4937, 160", and ends in MiB. The pid is -1 for another card's. */
static struct gpu_process read_line(const char *line, const struct gpu *card)
{
    struct gpu_process process = { .pid = -1, .utilization = UNKNOWN };
    g_auto(GStrv) fields = g_strsplit(line, ",", 3);
    if (g_strv_length(fields) < 3)
        return process;
    struct gpu on = { 0 };
    gpu_set_pci(&on, fields[0]);
    if (*on.pci && g_str_equal(on.pci, card->pci))
        process.pid = gpu_number(parse_count(g_strstrip(fields[1])));
    process.memory_bytes = parse_count(g_strstrip(fields[2])) * MIB;
    return process;
}

/* For each pid, its entries as one; the instance is AMBIGUOUS where they differ. */
enum { AMBIGUOUS = -2 };
static GHashTable *entries_by_pid(const GArray *listed)
{
    GHashTable *by_pid = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (unsigned i = 0; i < listed->len; i++) {
        const struct entry *entry = &g_array_index(listed, struct entry, i);
        struct entry *all = g_hash_table_lookup(by_pid, GINT_TO_POINTER(entry->pid));
        if (!all) {
            *(all = g_new(struct entry, 1)) = *entry;
            g_hash_table_insert(by_pid, GINT_TO_POINTER(entry->pid), all);
        }
        all->mps_client &= entry->mps_client;
        if (all->instance != entry->instance)
            all->instance = AMBIGUOUS;
    }
    return by_pid;
}

static void add_confirmed(struct gpu **devices, unsigned count, const GArray *listed,
                          const char *computing, GHashTable *added)
{
    g_autoptr(GHashTable) by_pid = entries_by_pid(listed);
    g_autofree char *text = g_strdup(computing);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct gpu_process process = read_line(line, devices[0]);
        const struct entry *entry = g_hash_table_lookup(by_pid, GINT_TO_POINTER(process.pid));
        if (!entry || (count > 1 && entry->instance == AMBIGUOUS))
            continue;
        process.mps_client = entry->mps_client;
        gpu_add_process(device_of(devices, count, entry->instance), process);
        g_hash_table_add(added, GINT_TO_POINTER(process.pid));
    }
}

void smi_add_processes(struct gpu **devices, unsigned count, const GArray *listed,
                       const char *computing)
{
    g_autoptr(GHashTable) added = g_hash_table_new(NULL, NULL);
    add_confirmed(devices, count, listed, computing, added);
    for (unsigned i = 0; i < listed->len; i++) {
        const struct entry *entry = &g_array_index(listed, struct entry, i);
        struct gpu *device = device_of(devices, count, entry->instance);
        /* Made-up entries must not take the list past its limit, which would make it unknown. */
        if (g_hash_table_contains(added, GINT_TO_POINTER(entry->pid)) || !device->processes ||
            device->processes->len == GPU_PROCESS_LIMIT)
            continue;
        gpu_add_process(device, (struct gpu_process){ .pid = entry->pid,
                                                      .graphics_only = entry->graphics_only,
                                                      .unconfirmed = true,
                                                      .memory_bytes = UNKNOWN,
                                                      .utilization = UNKNOWN });
    }
}
