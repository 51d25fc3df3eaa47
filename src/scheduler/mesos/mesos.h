/* Support for Apache Mesos. */
#pragma once

#include "scheduler/scheduler.h"

extern const struct scheduler mesos_scheduler;
