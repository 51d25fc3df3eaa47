/* Copies the files that a replay of the node needs, and no more: of a process's environment only
 * the allow-listed variables, and of command lines only slurmstepd's title. */
#pragma once

#include "node/sampler.h"

bool node_files_save(sampler *node, const char *folder, GError **error);
