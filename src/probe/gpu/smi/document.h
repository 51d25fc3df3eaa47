#pragma once

#include "model/gpu.h"

/* Reads the output of nvidia-smi -q -x. If it has MIG devices, list_devices is called once for the
 * output of nvidia-smi -L, as a new string or NULL: only that has their UUIDs and profiles. */
struct gpu_reading *smi_parse(const char *text, char *(*list_devices)(void *data), void *data,
                              GError **error);
