/* Reads AMD GPUs from the amdgpu driver's files in sysfs and from its compute interface, KFD. */
#pragma once

#include "model/gpu.h"
#include "util/root.h"

/* Reads no sensor, so it never blocks. */
bool amd_gpus_exist(const root *node);

/* The cards in PCI order, with their partitions and processes. It belongs on a worker. */
struct gpu_reading *amd_gpus_read(const root *node);
