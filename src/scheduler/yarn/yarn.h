#pragma once

#include "scheduler/scheduler.h"

extern const struct manager yarn_manager;
