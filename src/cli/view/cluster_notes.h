/* What the overview page says of the cluster, for a terminal: who leaves GPUs idle, and what is
 * broken. */
#pragma once

#include "util/json.h"

/* cluster is as /api/v1/cluster gives it. Writes nothing if all is well. */
void cluster_notes_write(const json_t *cluster, GString *out);
