/* Treats the children of the cgroups in --jobs-under as jobs, for nodes with no scheduler. */
#pragma once

#include "scheduler/scheduler.h"

extern const struct scheduler no_scheduler;

/* Takes the paths of --jobs-under, which may be NULL, for the whole process. Call it before any
 * job is looked for. */
bool no_scheduler_configure(GStrv paths, GError **error);

/* Those paths, as paths below a mount. Never NULL. */
const char *const *no_scheduler_parents(void);
