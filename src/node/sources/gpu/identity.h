/* Keeps the identity of GPUs that do not answer, since jobs go on holding a lost or hung card. */
#pragma once

#include "model/gpu.h"
#include "util/root.h"

/* True if the kernel module is loaded. Cheap, and safe on a hung driver. */
bool gpu_driver_is_loaded(const root *node);

/* The cards that the kernel module lists, all down. It can stall: call it from a worker. */
struct gpu_reading *gpu_module_cards(const root *node);

/* Gives each card that is down its identity and its instances from an earlier reading. */
void gpu_recall_down(struct gpu_reading *reading, const struct gpu_reading *earlier);

/* Adds the earlier cards that the reading lacks, unless the kernel module has dropped them too. */
void gpu_recall_missing(struct gpu_reading *reading, const struct gpu_reading *earlier,
                        const root *node, double up);
