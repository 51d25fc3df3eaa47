/* Checks that an environment module exists. */
#pragma once

#include <stdbool.h>

/* Looks a module up in the folders of MODULEPATH, without running "module". If it is missing, a
 * warning lists the engine's modules that are there. */
bool module_check(const char *module, const char *module_path);
