/* Measures the node itself: its CPUs, memory, load and resources. */
#pragma once

#include "model/snapshot.h"
#include "util/root.h"

struct node {
    root *root;
    const struct tracker *tracker; /* set by the sampler, for the resources that jobs hold */
    double boot_time;              /* Unix seconds */
    double cpus, disk_bytes;
    double rate_busy, rate_time;
};

void node_init(struct node *node, root *files);

/* Fills the snapshot's values for the node; a periodic read takes the CPU count and rate too. */
void node_read(struct node *node, bool periodic, double values[NODE_METRIC_COUNT]);

/* The CPU time that the whole node has used since it booted. */
double node_busy_seconds(const double values[NODE_METRIC_COUNT]);

/* Lists the resources from the snapshot's jobs and GPUs. */
void node_count_resources(const struct node *node, struct snapshot *snapshot);
