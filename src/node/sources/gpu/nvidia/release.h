/* Lets an admin make jobgauge close the GPU driver, which it does while a release file exists. */
#pragma once

#include "model/gpu.h"
#include "settings/options.h"

#define NVML_CHILD_NAME "jobgauge-nvml"

/* In the environment of every child that may open the driver, with the release file that it obeys
 * as the value. gpu_release waits for the processes that have it. */
#define GPU_HOLDER_VARIABLE "JOBGAUGE_HOLDS_GPUS"

const char *gpu_release_file(const struct options *options);
bool gpu_is_released(const struct options *options);

/* The new reading that stands in for one of a released driver. */
struct gpu_reading *gpu_reading_released(const struct options *options,
                                         const struct gpu_reading *earlier);

/* gpu_release makes every jobgauge process close the driver, and waits until they have. gpu_resume
 * undoes that. */
bool gpu_release(const struct options *options, GError **error);
bool gpu_resume(const struct options *options, GError **error);
