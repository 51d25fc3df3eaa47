/* Groups MIG devices into GPU instances. Drivers list one MIG device for each compute instance, but
 * memory and jobs belong to the GPU instance around them, so that is what becomes a struct gpu. */
#pragma once

#include "model/gpu.h"

/* Numbers are UNKNOWN or -1, and texts empty, where the driver does not say. */
struct mig_device {
    int instance, compute_instance;
    char uuid[GPU_TEXT_SIZE];
    char profile[32]; /* "3g.40gb", or "1c.3g.40gb" for a part of it */
    double slices, compute_slices, multiprocessors;
    double memory_used, memory_total;
};

/* Appends the card's instances to gpus. card_slices may be unknown. */
void mig_add_instances(GPtrArray *gpus, const struct gpu *card, double card_slices,
                       const struct mig_device *devices, unsigned count);

/* The instance with this id of the card at index, which is the last card in gpus; or NULL. */
struct gpu *mig_find_instance(const GPtrArray *gpus, int index, int id);
