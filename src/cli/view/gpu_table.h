/* The text of the gpus command. */
#pragma once

#include "model/snapshot.h"

/* A row for each GPU and one more for each further job on it, then whatever needs saying. */
void gpu_table_write(const struct snapshot *snapshot, GString *out);
