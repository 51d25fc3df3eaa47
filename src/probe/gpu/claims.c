#include "probe/gpu/claims.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

#define FIRST_RENDER_MINOR 128

/* CUDA takes any prefix of a UUID that fits one device. */
static bool begins(const char *uuid, const char *prefix, size_t length)
{
    return length > strlen("GPU-") && g_ascii_strncasecmp(uuid, prefix, length) == 0;
}

static double part_of_compute_instance(const struct gpu *gpu, const char *uuid, uint64_t id)
{
    for (unsigned i = 0; i < gpu->compute_instances->len; i++) {
        const struct gpu_compute_instance *compute =
            &g_array_index(gpu->compute_instances, struct gpu_compute_instance, i);
        if (uuid ? begins(compute->uuid, uuid, strlen(uuid)) : (uint64_t)compute->id == id)
            return known_or(compute->part, 1);
    }
    return UNKNOWN;
}

/* How much of the device the name covers, or unknown if it names another. */
static double named_part(const struct gpu *gpu, const char *name)
{
    if (!gpu_is_instance(gpu))
        return begins(gpu->uuid, name, strlen(name)) ? 1 : UNKNOWN;
    if (!g_str_has_prefix(name, "MIG-"))
        return UNKNOWN;
    const char *card = name + strlen("MIG-"), *at = strchr(name, '/');
    if (!at)
        return known_or(part_of_compute_instance(gpu, name, 0),
                        begins(gpu->uuid, name, strlen(name)) ? 1 : UNKNOWN);
    uint64_t instance, compute;
    if (!begins(gpu->card_uuid, card, at++ - card) || !scan_digits(&at, &instance) ||
        *at++ != '/' || !scan_digits(&at, &compute) || instance != (uint64_t)gpu->instance)
        return UNKNOWN;
    return known_or(part_of_compute_instance(gpu, NULL, compute), 1);
}

static bool is_numbered(const struct gpu *gpu, const struct gpu_claim *claim)
{
    /* A scheduler that means NVIDIA's minors counts AMD's cards from 0. */
    bool by_minor =
        claim->naming == CLAIM_BY_MINOR && !(gpu->amd && claim->number < FIRST_RENDER_MINOR);
    if ((by_minor ? gpu->minor : gpu->index) != claim->number)
        return false;
    if (claim->instance >= 0)
        return gpu->instance == claim->instance;
    return gpu_is_instance(gpu) == (claim->kind == GPU_KIND_MIG);
}

static bool has_position(const struct gpu *gpu, uint64_t among)
{
    return !gpu->mig_enabled &&
           (!among || gpu->minor < 0 || gpu->minor >= 64 || among >> gpu->minor & 1);
}

/* By PCI address, because a card that has left the driver's list is kept at the end of ours. */
static int position_of(const GPtrArray *gpus, unsigned at, uint64_t among)
{
    const struct gpu *gpu = gpus->pdata[at];
    int position = 0;
    for (unsigned i = 0; i < gpus->len; i++) {
        const struct gpu *other = gpus->pdata[i];
        int order = *gpu->pci && *other->pci ? strcmp(other->pci, gpu->pci) : 0;
        position += has_position(other, among) && (order ? order < 0 : i < at);
    }
    return has_position(gpu, among) ? position : -1;
}

const struct gpu *claim_resolve(const struct gpu_claim *claim, const struct gpu_reading *reading,
                                double *part)
{
    const struct gpu *found = NULL;
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        double covered;
        if (claim->naming == CLAIM_BY_NAME)
            covered = named_part(gpu, claim->name);
        else if (claim->naming == CLAIM_BY_POSITION)
            covered = position_of(reading->gpus, i, claim->among) == claim->number ? 1 : UNKNOWN;
        else
            covered = is_numbered(gpu, claim) ? 1 : UNKNOWN;
        if (!known(covered))
            continue;
        if (found)
            return NULL;
        found = gpu;
        *part = covered;
    }
    return found;
}
