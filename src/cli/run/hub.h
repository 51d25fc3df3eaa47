/* Calls the hub with a short timeout, since the command has ended and its caller is waiting. */
#pragma once

#include "model/job_usage/job_usage.h"
#include "settings/options.h"
#include "util/json.h"

/* Fetches the record of the job that usage belongs to or, with the suffix "/series", its series. */
json_t *run_hub_get(const struct options *options, const struct job_usage *usage,
                    const char *suffix, GError **error);

/* status is as from wait(2). */
bool run_hub_post(const struct options *options, const struct job_usage *usage, int status,
                  GError **error);
