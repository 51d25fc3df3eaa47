/* Runs benchmarks on this machine, one at a time, each in a process group of its own. */
#pragma once

#include "bench/batch/queue.h"

/* Starts the job script and records it as the benchmark's job. Returns its pid, or 0. */
GPid local_start(benchmark *one, GError **error);

/* Shows progress under the label until the run ends, and stops it at its wall limit. False if a
 * signal told us to stop; the run has then been cancelled. */
bool local_wait(benchmark *one, GPid process, const char *label);
