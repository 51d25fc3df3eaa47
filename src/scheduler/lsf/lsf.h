/* Support for IBM Spectrum LSF. */
#pragma once

#include "scheduler/scheduler.h"
#include "scheduler/script/script.h"

extern const struct scheduler lsf_scheduler;

/* The GPU that LSF means by a number on this host. */
struct gpu_claim lsf_claim(const struct site *site, int number);

GString *lsf_ask(const struct site *site, GPtrArray *questions, GError **error);
bool lsf_read_answer(const struct site *site, const char *answer, GPtrArray *questions,
                     GError **error);

/* The cores or threads that the affinity section of a resource requirement gives each task: 1 if
 * there is none, and unknown for whole sockets or NUMA nodes. The requirement may be NULL. */
double lsf_cpus_per_task(const char *requirement);

/* Applies advice to a job script for bsub. */
extern const struct script_syntax lsf_syntax;
bool lsf_apply(struct script *script, const struct script *advice, const char *remove,
               GError **error);
