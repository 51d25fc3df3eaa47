#include "scheduler/slurm/gres.h"

#include <string.h>

#include "scheduler/hosts.h"
#include "scheduler/slurm/config.h"
#include "util/foreach.h"
#include "util/number.h"
#include "util/text.h"

enum { KIND_COUNT = GPU_KIND_SHARD + 1 };

struct device {
    int minor, instance;
    char type[GPU_TEXT_SIZE];
    double units[KIND_COUNT]; /* from a line that names this device's file */
};

/* One item of a list such as "gpu:a100:4(S:0),shard:16". */
struct gres_item {
    char name[16], type[GPU_TEXT_SIZE]; /* the type may be empty */
    double count;
};

struct gres {
    enum gpu_numbering numbering;
    enum claim_naming detected; /* the order that AutoDetect gives; CLAIM_BY_FILE if it is off */
    enum gpu_vendor_id vendor;  /* whose cards it detects; Slurm lists those first */
    GArray *devices;            /* from File= lines; without AutoDetect, in Slurm's order */
    GArray *items;              /* of the node's Gres= in slurm.conf */
    double units[KIND_COUNT];   /* to be spread evenly over all devices */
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

static void add_device(gres *self, GStrv line, const char *file, int instance)
{
    double minor = minor_of(file);
    struct device device = { .minor = minor < CLAIM_LIMIT ? (int)minor : -1, .instance = instance };
    g_strlcpy(device.type, g_environ_getenv(line, "type") ?: "", sizeof device.type);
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
        add_device(self, line, files->pdata[0],
                   instance_of_capability(table, number_after(files->pdata[1], "nvidia-cap")));
        return;
    }
    for (unsigned i = 0; files && i < files->len; i++)
        add_device(self, line, files->pdata[i], -1);
}

static void add_units(gres *self, enum gpu_kind kind, GStrv line)
{
    double count = parse_count(g_environ_getenv(line, "count"));
    g_autoptr(GPtrArray) files = hosts_expand(g_environ_getenv(line, "file") ?: "");
    if (!files || files->len == 0)
        self->units[kind] = count;
    for (unsigned i = 0; files && i < MIN(files->len, CLAIM_LIMIT); i++)
        ELEMENTS_FOREACH (struct device, device, self->devices)
            if (device->minor == minor_of(files->pdata[i]))
                device->units[kind] = count / files->len;
}

static bool is_named(GStrv line, const char *name)
{
    return g_ascii_strcasecmp(g_environ_getenv(line, "name") ?: "", name) == 0;
}

/* Slurm sorts what it detects by device file, and then by PCI order where the plugin knows that. */
static enum claim_naming order_of(const char *autodetect)
{
    if (g_ascii_strcasecmp(autodetect, "off") == 0)
        return CLAIM_BY_FILE;
    return g_ascii_strcasecmp(autodetect, "nvidia") == 0 ? CLAIM_BY_FILE_ORDER : CLAIM_BY_POSITION;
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
            self->detected = order_of(autodetect);
            self->vendor = g_ascii_strcasecmp(autodetect, "rsmi") == 0 ? GPU_AMD : GPU_NVIDIA;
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

/* NAME[:TYPE][:no_consume][:COUNT], and perhaps the sockets in parentheses. */
static struct gres_item parse_item(const char *text)
{
    g_autofree char *bare = g_strndup(text, strcspn(text, "("));
    g_auto(GStrv) fields = g_strsplit(bare, ":", 4);
    struct gres_item item = { .count = 1 };
    g_strlcpy(item.name, fields[0] ?: "", sizeof item.name);
    for (unsigned i = 1; fields[0] && fields[i]; i++)
        if (!fields[i + 1] && known(parse_count(fields[i])))
            item.count = parse_count(fields[i]);
        else if (i == 1 && strcmp(fields[i], "no_consume") != 0)
            g_strlcpy(item.type, fields[i], sizeof item.type);
    return item;
}

static const struct gres_item *item_at(const gres *self, unsigned i)
{
    return &g_array_index(self->items, struct gres_item, i);
}

/* The sum for one name, and for one type unless that is NULL; or unknown. */
static double count_of(const gres *self, const char *name, const char *type)
{
    double sum = UNKNOWN;
    for (unsigned i = 0; i < self->items->len; i++)
        if (strcmp(item_at(self, i)->name, name) == 0 &&
            (!type || g_ascii_strcasecmp(item_at(self, i)->type, type) == 0))
            sum = add_known(sum, item_at(self, i)->count);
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
    g_auto(GStrv) items = split_outer_commas(list);
    for (char **text = items; *text && self->items->len < CLAIM_LIMIT; text++) {
        struct gres_item item = parse_item(*text);
        g_array_append_val(self->items, item);
    }
    for (enum gpu_kind kind = GPU_KIND_MPS; kind <= GPU_KIND_SHARD; kind++)
        self->units[kind] = known_or(self->units[kind], count_of(self, gpu_kind_name(kind), NULL));
}

static bool repeats_a_type(const gres *self, unsigned at)
{
    for (unsigned i = 0; i < at; i++)
        if (strcmp(item_at(self, i)->name, item_at(self, at)->name) == 0 &&
            g_ascii_strcasecmp(item_at(self, i)->type, item_at(self, at)->type) == 0)
            return true;
    return false;
}

/* Slurm goes through the types in slurm.conf, and takes as many devices for each as that says. The
 * order of gres.conf counts only within a type. */
static void order_by_type(gres *self)
{
    g_autoptr(GArray) left = self->devices;
    self->devices = g_array_new(FALSE, FALSE, sizeof(struct device));
    for (unsigned i = 0; i < self->items->len; i++) {
        const struct gres_item *item = item_at(self, i);
        if (strcmp(item->name, "gpu") != 0 || repeats_a_type(self, i))
            continue;
        double end = self->devices->len + count_of(self, "gpu", item->type);
        for (unsigned d = 0; d < left->len && self->devices->len < end;) {
            const struct device *device = &g_array_index(left, struct device, d);
            if (*item->type && g_ascii_strcasecmp(device->type, item->type) != 0) {
                d++;
                continue;
            }
            g_array_append_vals(self->devices, device, 1);
            g_array_remove_index(left, d);
        }
    }
    if (self->devices->len == 0)
        g_array_append_vals(self->devices, left->data, left->len);
}

gres *gres_load(const struct site *site, const char *node)
{
    gres *self = g_new0(gres, 1);
    self->numbering = site->numbering;
    self->detected = CLAIM_BY_FILE;
    self->devices = g_array_new(FALSE, FALSE, sizeof(struct device));
    self->items = g_array_new(FALSE, FALSE, sizeof(struct gres_item));
    set_unknown(self->units, KIND_COUNT);
    read_gres_conf(self, site, node);
    read_slurm_conf(self, site, node);
    if (self->detected == CLAIM_BY_FILE)
        order_by_type(self);
    return self;
}

void gres_free(gres *self)
{
    g_array_unref(self->devices);
    g_array_unref(self->items);
    g_free(self);
}

static const struct device *device_at(const gres *self, unsigned position)
{
    return position < self->devices->len ? &g_array_index(self->devices, struct device, position)
                                         : NULL;
}

/* AutoDetect finds the devices for which gres.conf has no File=. */
static bool lists_all_devices(const gres *self)
{
    return self->detected == CLAIM_BY_FILE
               ? self->devices->len > 0
               : self->devices->len >= known_or(count_of(self, "gpu", NULL), 1);
}

uint64_t gres_minors(const gres *self)
{
    uint64_t among = 0;
    for (unsigned i = 0; i < self->devices->len; i++)
        if (device_at(self, i)->minor >= 0)
            among |= claim_minor_bit(device_at(self, i)->minor);
    return lists_all_devices(self) ? among : 0;
}

struct gpu_claim gres_claim(const gres *self, unsigned position)
{
    struct gpu_claim claim = claim_by_number(self->detected, (int)position);
    claim.among = gres_minors(self);
    claim.vendor = self->vendor;
    const struct device *device = device_at(self, position);
    if (self->numbering != NUMBERING_AUTO) {
        claim.naming = self->numbering == NUMBERING_MINOR ? CLAIM_BY_MINOR : CLAIM_BY_INDEX;
    } else if (claim.naming == CLAIM_BY_FILE && device && device->minor >= 0) {
        claim.minor = device->minor;
        claim.instance = device->instance;
    } else if (claim.naming == CLAIM_BY_FILE) {
        claim.naming = CLAIM_BY_POSITION;
    }
    return claim;
}

static bool names_a_profile(const char *type)
{
    return g_regex_match_simple("(^|[^a-z0-9])[0-9]g[._][0-9]+gb", type, G_REGEX_CASELESS, 0);
}

enum claim_shape gres_shape(const gres *self, const char *text)
{
    const struct gres_item item = parse_item(text);
    if (strcmp(item.name, "gpu") != 0)
        return CLAIM_ANY_SHAPE;
    if (names_a_profile(item.type))
        return CLAIM_MIG_SLICE;
    /* A type such as a100 can cover slices too, unless those have types of their own. */
    for (unsigned i = 0; *item.type && i < self->items->len; i++)
        if (names_a_profile(item_at(self, i)->type))
            return CLAIM_WHOLE_CARD;
    return CLAIM_ANY_SHAPE;
}

double gres_units(const gres *self, enum gpu_kind kind, unsigned position)
{
    const struct device *device = device_at(self, position);
    if (device && known(device->units[kind]))
        return device->units[kind];
    return self->units[kind] /
           (lists_all_devices(self) ? self->devices->len : count_of(self, "gpu", NULL));
}

bool gres_is_known(const gres *self)
{
    return self->devices->len > 0 || self->items->len > 0;
}

bool gres_offers(const gres *self, enum gpu_kind kind)
{
    for (unsigned i = 0; i < self->devices->len; i++)
        if (known(device_at(self, i)->units[kind]))
            return true;
    return known(self->units[kind]);
}
