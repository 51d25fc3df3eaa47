#pragma once

#include "scheduler/manager.h"

extern const struct manager mesos_manager;
