/* Writes the table that "jobgauge gpus" prints. */
#pragma once

#include "model/snapshot.h"

/* A row for each GPU and one more for each further job on it, followed by any problems. */
void gpu_table_write(const struct snapshot *snapshot, GString *out);
