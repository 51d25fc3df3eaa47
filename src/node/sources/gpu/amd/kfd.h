/* Reads partitions and processes from KFD, the compute interface of AMD's driver. */
#pragma once

#include "model/gpu.h"
#include "util/root.h"

/* Inserts each card's partitions after it in the array, and lists the processes of both.
 * left_out counts the driver's cards that are not in the array. */
void kfd_read(const root *node, GPtrArray *cards, unsigned left_out);
