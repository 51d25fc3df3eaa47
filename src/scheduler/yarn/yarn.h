#pragma once

#include "scheduler/manager.h"

extern const struct manager yarn_manager;
