/* Encodes a GPU reading as versioned JSON, which saved nodes hold and the NVML child sends. */
#pragma once

#include "model/gpu.h"

/* Below the root of a saved node. Where it exists, it stands in for the drivers. */
#define GPU_CAPTURE_FILE "jobgauge/gpus.json"

/* The new text of GPU_CAPTURE_FILE for a reading. */
char *gpu_reading_save(const struct gpu_reading *reading);

/* flags are jansson's. Without indentation the text is one line. */
char *gpu_reading_encode(const struct gpu_reading *reading, size_t flags);

/* A field that is missing or wrong is unknown; a wrong structure is an error. */
struct gpu_reading *gpu_reading_decode(const char *text, size_t length, GError **error);
