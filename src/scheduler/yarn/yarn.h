/* Support for Hadoop YARN. */
#pragma once

#include "scheduler/scheduler.h"

extern const struct scheduler yarn_scheduler;
