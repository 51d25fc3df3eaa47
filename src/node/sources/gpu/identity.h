/* Keeps the identity of GPUs that do not answer, since jobs go on holding a lost or hung card. */
#pragma once

#include "model/gpu.h"
#include "util/root.h"

/* Gives each card that is down its identity and its instances from an earlier reading. */
void gpu_recall_down(struct gpu_reading *reading, const struct gpu_reading *earlier);

/* Adds the earlier cards that the reading lacks, unless the kernel has dropped them too. */
void gpu_recall_missing(struct gpu_reading *reading, const struct gpu_reading *earlier,
                        const root *node);
