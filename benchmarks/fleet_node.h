/* A made-up node with 4 GPUs. What it reports follows from its number alone. */
#pragma once

#include "format/wire/message.h"

/* What all nodes together have reported. */
struct truth {
    double jobs, samples, values, cpu_seconds, cpu_held_seconds, gpu_held_seconds;
};

struct fleet_plan {
    unsigned jobs;               /* on each node; 8 if it is 0 */
    double interval, job_length; /* the latter is a mean */
    struct truth truth;
};

typedef void fleet_sink(const struct message *message, void *data);

struct fleet_node *fleet_node_new(unsigned number, struct fleet_plan *plan);
void fleet_node_free(struct fleet_node *self);

/* Lives through one interval, which ends at the given time: jobs that end in it, and a sample. With
 * last set, all jobs end and none begins. */
void fleet_node_step(struct fleet_node *self, double time, bool last, fleet_sink *sink, void *data);
