/* Parses the XML document that nvidia-smi prints into a GPU reading. */
#pragma once

#include "model/gpu.h"

/* Runs nvidia-smi with these arguments. Returns its output as a new string, or NULL. */
typedef char *smi_runner(const char *const *arguments, void *data);

/* Reads the output of nvidia-smi -q -x. It runs the program again for what that output lacks or
 * cannot vouch for: MIG devices' UUIDs and profiles, and the processes. */
struct gpu_reading *smi_parse(const char *text, smi_runner *run, void *data, GError **error);
