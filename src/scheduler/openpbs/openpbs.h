#pragma once

#include "scheduler/manager.h"

extern const struct manager openpbs_manager;
