/* KFD, the compute interface of AMD's driver, which knows partitions and processes. */
#pragma once

#include "model/gpu.h"
#include "util/root.h"

/* Puts each card's partitions behind it, and lists the processes of both. */
void kfd_read(const root *node, GPtrArray *cards);
