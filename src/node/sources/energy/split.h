/* Divides energy among jobs, so that their shares and the unattributed rest add up to the
 * meters. */
#pragma once

#include "model/gpu.h"
#include "model/meter.h"

struct split_moment {
    double steady, wall; /* seconds */
    double busy;         /* CPU seconds of the whole node since it booted; may be unknown */
    bool last;           /* the readings are the last that will be taken */
};

/* Jobs are struct tracked_job. Their totals grow in job.values and in counted. one_job says
 * that just one of the node's jobs will be passed in, as by "jobgauge run". */
struct split;
struct split *split_new(bool one_job);
void split_free(struct split *split);

/* Hands what the CPUs' meters have gained since the last call to the running jobs, by their CPU
 * time. gained counts from the start, and is unknown while the meters fail. */
void split_cpus(struct split *split, double gained, const GPtrArray *jobs,
                const struct split_moment *now);

/* The same for the node's meters, as far as they are believed. */
void split_node(struct split *split, double gained, const GPtrArray *jobs,
                const struct split_moment *now);

/* True while the node's meters read less than its CPUs and GPUs. */
bool split_doubts_node(const struct split *split);

/* Hands out what the cards have gained. The jobs must have been mapped to this reading. */
void split_gpus(struct split *split, const struct gpu_reading *reading, const GPtrArray *jobs,
                const struct split_moment *now);

/* Gives a job that ends its share since the last calls above, and forgets the job. cpus_gained is
 * unknown if the CPUs' meters could not be read on the spot. */
struct tracked_job;
void split_end(struct split *split, struct tracked_job *job, double cpus_gained,
               const struct split_moment *now);

void split_totals(const struct split *split, double totals[][ENERGY_METRIC_COUNT]);
