#pragma once

#include "scheduler/scheduler.h"

extern const struct manager cgroup_manager;

/* Takes the paths of --jobs-under, which may be NULL, for the whole process. Call it before any
 * job is looked for. */
bool cgroup_manager_configure(GStrv paths, GError **error);

/* Those paths, as paths below a mount. Never NULL. */
const char *const *cgroup_manager_parents(void);
