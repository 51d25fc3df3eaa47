/* The NVML child, which is this same program started again. */
#pragma once

/* Every program that reads GPUs calls this first in main. If the process was started to be the NVML
 * child, it does that work and never returns. */
void nvml_serve_if_child(char **argv);
