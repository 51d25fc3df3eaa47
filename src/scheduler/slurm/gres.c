#include "scheduler/slurm/gres.h"

#include <stdio.h>
#include <string.h>

#include "scheduler/hosts.h"
#include "scheduler/slurm/config.h"
#include "util/number.h"
#include "util/text.h"

enum { KIND_COUNT = GPU_KIND_SHARD + 1 };

struct device {
    int minor, instance;
    double units[KIND_COUNT]; /* from a line that names this device's file */
};

struct gres {
    enum gpu_numbering numbering;
    bool autodetect;
    GArray *devices;          /* in the order of gres.conf */
    double gpus;              /* by slurm.conf's count, for a node with no File= lines */
    double units[KIND_COUNT]; /* to be spread evenly over all devices */
};

static double number_after(const char *path, const char *prefix)
{
    return parse_count(text_after(text_last_component(path), prefix));
}

/* /dev/nvidia0, or AMD's /dev/dri/renderD128. */
static double minor_of(const char *file)
{
    return known_or(number_after(file, "nvidia"), number_after(file, "renderD"));
}

/* The GPU instance that a capability file such as nvidia-cap21 opens, or -1. */
static int instance_of_capability(const char *table, double capability)
{
    g_autofree char *ending = g_strdup_printf("/access %.0f\n", capability);
    const char *at = table && known(capability) ? strstr(table, ending) : NULL;
    while (at && at > table && at[-1] != '\n')
        at--;
    const char *digits = at ? strstr(at, "/gi") : NULL;
    uint64_t instance;
    return digits && (digits += 3, scan_digits(&digits, &instance)) ? (int)instance : -1;
}

static void add_device(gres *self, const char *file, int instance)
{
    double minor = minor_of(file);
    struct device device = { .minor = minor < CLAIM_LIMIT ? (int)minor : -1, .instance = instance };
    set_unknown(device.units, KIND_COUNT);
    if (self->devices->len < CLAIM_LIMIT)
        g_array_append_val(self->devices, device);
}

static void add_devices(gres *self, const struct site *site, GStrv line)
{
    const char *parts = g_environ_getenv(line, "multiplefiles");
    g_autoptr(GPtrArray) files = hosts_expand(parts ?: g_environ_getenv(line, "file") ?: "");
    if (files && parts && files->len > 1) {
        g_autofree char *table = root_read(site->root, "proc/driver/nvidia-caps/mig-minors");
        add_device(self, files->pdata[0],
                   instance_of_capability(table, number_after(files->pdata[1], "nvidia-cap")));
        return;
    }
    for (unsigned i = 0; files && i < files->len; i++)
        add_device(self, files->pdata[i], -1);
}

static void add_units(gres *self, enum gpu_kind kind, GStrv line)
{
    double count = parse_count(g_environ_getenv(line, "count"));
    g_autoptr(GPtrArray) files = hosts_expand(g_environ_getenv(line, "file") ?: "");
    if (!files || files->len == 0)
        self->units[kind] = count;
    for (unsigned i = 0; files && i < MIN(files->len, CLAIM_LIMIT); i++)
        for (unsigned d = 0; d < self->devices->len; d++) {
            struct device *device = &g_array_index(self->devices, struct device, d);
            if (device->minor == minor_of(files->pdata[i]))
                device->units[kind] = count / files->len;
        }
}

static bool is_named(GStrv line, const char *name)
{
    return g_ascii_strcasecmp(g_environ_getenv(line, "name") ?: "", name) == 0;
}

static void read_gres_conf(gres *self, const struct site *site, const char *node)
{
    g_autoptr(GPtrArray) lines = slurm_config_read(site, "gres.conf", "=");
    for (unsigned i = lines ? lines->len : 0; i-- > 0;)
        if (!slurm_config_applies(lines->pdata[i], node))
            g_ptr_array_remove_index(lines, i);
    bool set_for_node = false;
    for (unsigned i = 0; lines && i < lines->len; i++) {
        const char *autodetect = g_environ_getenv(lines->pdata[i], "autodetect");
        bool for_node = g_environ_getenv(lines->pdata[i], "nodename");
        if (autodetect && (for_node || !set_for_node)) {
            self->autodetect = g_ascii_strcasecmp(autodetect, "off") != 0;
            set_for_node = for_node;
        }
        if (is_named(lines->pdata[i], "gpu"))
            add_devices(self, site, lines->pdata[i]);
    }
    for (unsigned i = 0; lines && i < lines->len; i++)
        for (enum gpu_kind kind = GPU_KIND_MPS; kind <= GPU_KIND_SHARD; kind++)
            if (is_named(lines->pdata[i], gpu_kind_name(kind)))
                add_units(self, kind, lines->pdata[i]);
}

/* The sum for one name in a list such as "gpu:a100:4(S:0),shard:16", or unknown. */
static double count_in_list(const char *list, const char *name)
{
    double sum = UNKNOWN;
    g_auto(GStrv) items = split_outer_commas(list);
    for (char **item = items; *item; item++) {
        (*item)[strcspn(*item, "(")] = '\0';
        const char *rest = text_after(*item, name);
        if (rest && (!*rest || *rest == ':'))
            sum = add_known(sum, *rest ? known_or(parse_count(strrchr(rest, ':') + 1), 1) : 1);
    }
    return sum;
}

static void read_slurm_conf(gres *self, const struct site *site, const char *node)
{
    g_autoptr(GPtrArray) lines = slurm_config_read(site, "slurm.conf", "gres=");
    const char *list = "";
    for (unsigned i = 0; lines && i < lines->len; i++) {
        GStrv line = lines->pdata[i];
        if (!g_environ_getenv(line, "nodename") || !slurm_config_applies(line, node))
            continue;
        list = g_environ_getenv(line, "gres") ?: list;
        if (g_ascii_strcasecmp(g_environ_getenv(line, "nodename"), "DEFAULT") != 0)
            break;
    }
    self->gpus = count_in_list(list, "gpu");
    for (enum gpu_kind kind = GPU_KIND_MPS; kind <= GPU_KIND_SHARD; kind++)
        self->units[kind] = known_or(self->units[kind], count_in_list(list, gpu_kind_name(kind)));
}

gres *gres_load(const struct site *site, const char *node)
{
    gres *self = g_new0(gres, 1);
    self->numbering = site->numbering;
    self->devices = g_array_new(FALSE, FALSE, sizeof(struct device));
    set_unknown(self->units, KIND_COUNT);
    read_gres_conf(self, site, node);
    read_slurm_conf(self, site, node);
    return self;
}

void gres_free(gres *self)
{
    g_array_unref(self->devices);
    g_free(self);
}

static const struct device *device_at(const gres *self, unsigned position)
{
    return position < self->devices->len ? &g_array_index(self->devices, struct device, position)
                                         : NULL;
}

struct gpu_claim gres_claim(const gres *self, unsigned position)
{
    static const enum claim_naming namings[] = { [NUMBERING_AUTO] = CLAIM_BY_POSITION,
                                                 [NUMBERING_MINOR] = CLAIM_BY_MINOR,
                                                 [NUMBERING_INDEX] = CLAIM_BY_INDEX };
    struct gpu_claim claim = claim_by_number(namings[self->numbering], (int)position);
    const struct device *device = device_at(self, position);
    if (self->numbering != NUMBERING_AUTO || !device || device->minor < 0)
        return claim;
    if (!self->autodetect) {
        claim.naming = CLAIM_BY_MINOR;
        claim.number = device->minor;
        claim.instance = device->instance;
        return claim;
    }
    for (unsigned i = 0; (device = device_at(self, i)); i++)
        if (device->minor >= 0 && device->minor < 64)
            claim.among |= UINT64_C(1) << device->minor;
    return claim;
}

double gres_units(const gres *self, enum gpu_kind kind, unsigned position)
{
    const struct device *device = device_at(self, position);
    if (device && known(device->units[kind]))
        return device->units[kind];
    return self->units[kind] / (self->devices->len ? self->devices->len : self->gpus);
}

bool gres_offers(const gres *self, enum gpu_kind kind)
{
    for (unsigned i = 0; i < self->devices->len; i++)
        if (known(device_at(self, i)->units[kind]))
            return true;
    return known(self->units[kind]);
}
