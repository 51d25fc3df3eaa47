/* Support for OpenPBS and PBS Professional. */
#pragma once

#include "scheduler/scheduler.h"
#include "scheduler/script/script.h"

extern const struct scheduler openpbs_scheduler;

bool openpbs_leads_to_jobs(const struct site *site, const char *path);
bool openpbs_match(const struct site *site, const char *path, struct job_identity *identity);

/* Fills the id, the cluster and the array from "42[0].server". False if that is no id. */
bool openpbs_read_id(const char *id, struct job_identity *identity);

/* Applies advice to a job script for qsub. */
extern const struct script_syntax openpbs_syntax;
bool openpbs_apply(struct script *script, const struct script *advice, const char *remove,
                   GError **error);
