/* Fetches all nodes from the hub, for the commands that otherwise show one node. Calls block. */
#pragma once

#include "model/snapshot.h"
#include "settings/options.h"
#include "util/json.h"

/* Visits each node that is not silent, as /api/v1/nodes/{name} gives it. */
bool cluster_each_node(const struct options *options, void (*visit)(const json_t *node, void *data),
                       void *data, GError **error);

/* The cluster as one large node: each job once, and GPUs labelled NODE/INDEX. */
struct snapshot *cluster_snapshot(const struct options *options, GError **error);
void cluster_snapshot_free(struct snapshot *snapshot);
typedef struct snapshot cluster_snapshot_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cluster_snapshot_t, cluster_snapshot_free)
