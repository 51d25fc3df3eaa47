/* Reads a job's GPUs from cgroup v1's device allowlist, devices.list. That file names the devices
 * that a cgroup may open only if all others are denied. */
#pragma once

#include "scheduler/description.h"

/* Takes the NVIDIA GPUs in the list, which may be NULL, as all that the job holds. False, with
 * nothing changed, if the list lets every GPU through and so tells nothing. */
bool devices_describe(const char *list, struct job_description *out);
