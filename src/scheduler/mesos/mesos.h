#pragma once

#include "scheduler/scheduler.h"

extern const struct manager mesos_manager;
