/* Encodes a GPU reading as versioned JSON, which saved nodes hold and the NVML child sends. */
#pragma once

#include "model/gpu.h"

/* flags are jansson's. Without indentation the text is one line. */
char *gpu_reading_encode(const struct gpu_reading *reading, size_t flags);

/* A field that is missing or wrong is unknown; a wrong structure is an error. */
struct gpu_reading *gpu_reading_decode(const char *text, size_t length, GError **error);
