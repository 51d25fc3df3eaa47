/* Renders a host's template into a job script. */
#pragma once

#include "bench/hosts/host.h"
#include "bench/setup.h"

/* The job script for a benchmark, or for a production run of the same configuration. */
char *script_render(const host *on, const struct setup *setup, bool production, GError **error);
