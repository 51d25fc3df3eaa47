/* Treats the children of the cgroups in --jobs-under as jobs, for nodes with no scheduler. */
#pragma once

#include "scheduler/scheduler.h"

extern const struct scheduler no_scheduler;
