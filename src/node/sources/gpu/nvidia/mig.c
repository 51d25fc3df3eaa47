#include "node/sources/gpu/nvidia/mig.h"

#include <string.h>

#include "node/sources/gpu/device.h"
#include "util/number.h"
#include "util/text.h"

/* For a back end that gives no slice counts. Multiprocessors are not shared out in proportion to
 * slices, so each family has its own list of counts, for 1, 2, 3, 4 and 7 slices. */
static const double slice_counts[] = { 1, 2, 3, 4, 7 };
static const struct family {
    const char *name;
    double slices;
    double multiprocessors[G_N_ELEMENTS(slice_counts)];
} families[] = {
    { "A100", 7, { 14, 28, 42, 56, 98 } },
    { "A800", 7, { 14, 28, 42, 56, 98 } },
    { "A30", 4, { 14, 28, 0, 56 } },
    { "H100", 7, { 16, 32, 60, 64, 132 } },
    { "H200", 7, { 16, 32, 60, 64, 132 } },
    { "H800", 7, { 0 } },
    { "H20", 7, { 0 } },
    { "B200", 7, { 0 } },
    { "B300", 7, { 0 } },
    { "RTX PRO 6000", 4, { 0 } },
};

static const struct family *family_of(const struct gpu *card)
{
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        if (strstr(card->model, families[i].name))
            return &families[i];
    return NULL;
}

static double slices_with(const struct family *family, double multiprocessors)
{
    for (size_t i = 0; family && multiprocessors > 0 && i < G_N_ELEMENTS(slice_counts); i++)
        if (family->multiprocessors[i] == multiprocessors)
            return slice_counts[i];
    return UNKNOWN;
}

/* Reads a count such as "3g." and moves past it. */
static double scan_slices(const char **profile, const char *suffix)
{
    const char *at = *profile;
    uint64_t count;
    if (!scan_digits(&at, &count) || !(at = text_after(at, suffix)))
        return UNKNOWN;
    *profile = at;
    return (double)count;
}

static double share(double part, double whole)
{
    return part > 0 && part <= whole ? part / whole : UNKNOWN;
}

struct gpu *mig_find_instance(const GPtrArray *gpus, int index, int id)
{
    for (unsigned i = gpus->len; id >= 0 && i-- > 0;) {
        struct gpu *gpu = gpus->pdata[i];
        if (gpu->index != index)
            break;
        if (gpu->instance == id)
            return gpu;
    }
    return NULL;
}

/* devices[0] is the instance's first MIG device; its others may be anywhere after it. */
static struct gpu *instance_new(const struct gpu *card, double card_slices,
                                const struct mig_device *devices, unsigned count)
{
    struct gpu *gpu = gpu_identity(card, 1);
    gpu->mig_enabled = false;
    gpu->instance = devices->instance;
    gpu_set_index(gpu, card->index);
    if (*devices->uuid)
        gpu_set_text(gpu->uuid, devices->uuid);
    gpu_set(gpu, GPU_MEMORY_USED, devices->memory_used);
    gpu_set(gpu, GPU_MEMORY_TOTAL, devices->memory_total);

    double multiprocessors = 0, parts = 0;
    for (unsigned i = 0; i < count; i++)
        if (devices[i].instance == gpu->instance) {
            multiprocessors += devices[i].multiprocessors;
            parts++;
        }
    const char *profile = devices->profile;
    scan_slices(&profile, "c.");
    gpu_set_text(gpu->profile, profile);
    const struct family *family = family_of(card);
    double slices = known_or(devices->slices, scan_slices(&profile, "g."));
    slices = known_or(slices, slices_with(family, multiprocessors));
    gpu->fraction = share(slices, known_or(card_slices, family ? family->slices : UNKNOWN));

    for (unsigned i = 0; i < count; i++) {
        if (devices[i].instance != gpu->instance)
            continue;
        profile = devices[i].profile;
        double own = known_or(devices[i].compute_slices, scan_slices(&profile, "c."));
        double by_size = known_or(share(devices[i].multiprocessors, multiprocessors), 1 / parts);
        struct gpu_compute_instance part = { .id = devices[i].compute_instance,
                                             .part = known_or(share(own, slices), by_size) };
        gpu_set_text(part.uuid, devices[i].uuid);
        g_array_append_val(gpu->compute_instances, part);
    }
    return gpu;
}

void mig_add_instances(GPtrArray *gpus, const struct gpu *card, double card_slices,
                       const struct mig_device *devices, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (devices[i].instance >= 0 && !mig_find_instance(gpus, card->index, devices[i].instance))
            g_ptr_array_add(gpus, instance_new(card, card_slices, devices + i, count - i));
}
