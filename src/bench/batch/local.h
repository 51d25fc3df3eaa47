/* Benchmarks that run on this machine, one at a time, each as a process group. */
#pragma once

#include "bench/batch/queue.h"

/* Starts the job script and notes it as the benchmark's job. Returns its process, or 0. */
GPid local_start(benchmark *one, GError **error);

/* Shows progress under the label until the run ends, and stops it at its wall limit. False if a
 * signal told us to stop; the run has then been cancelled. */
bool local_wait(benchmark *one, GPid process, const char *label);

/* For the queue. */
void local_note_process(json_t *job, GPid process);
enum presence local_presence(const json_t *job);
bool local_check_reachable(const json_t *job, GError **error);
bool local_stop(const json_t *job, GError **error);
