/* Reads NVIDIA GPUs by running nvidia-smi, as an alternative to NVML. */
#pragma once

#include "model/gpu.h"

/* Runs nvidia-smi and reads its output. It blocks: call it from a worker. */
struct gpu_reading *smi_read(const char *program, double deadline, const char *release_file,
                             GError **error);
