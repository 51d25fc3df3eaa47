/* Records, finds and stops the process of a local run. job is as benchmark_job gives it. */
#pragma once

#include <stdbool.h>

#include "util/json.h"

#define GRACE_SECONDS 10 /* between SIGTERM and SIGKILL */

void process_note(json_t *job, GPid process);

/* Fails for a run on another machine, of which the functions below can tell nothing. */
bool process_check_reachable(const json_t *job, GError **error);
bool process_is_alive(const json_t *job);
bool process_stop(const json_t *job, GError **error);
