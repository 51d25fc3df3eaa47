/* Divides energy among jobs, so that their parts and the unattributed rest add up to the meters. */
#pragma once

#include "model/gpu.h"
#include "model/meter.h"

/* The part of the CPUs' energy that goes with own of the node's busy CPU seconds, in a stretch of
 * so many seconds. A node counts as at least one CPU busy, so that a job which only sleeps is not
 * given the energy of an idle machine. */
double energy_cpu_part(double own, double node_busy, double seconds);

struct split_moment {
    double steady, wall; /* seconds */
    double busy;         /* CPU seconds of the whole node since it booted; may be unknown */
};

/* Jobs are struct tracked_job. Their totals grow in job.values and in counted. */
struct split;
struct split *split_new(void);
void split_free(struct split *split);

/* Tells what the meters of ENERGY_CPU or ENERGY_NODE have gained since the start. */
void split_offer(struct split *split, enum energy_source source, double gained);

/* Hands what has been offered to the running jobs, by their CPU time since the last call. */
void split_settle(struct split *split, enum energy_source source, const GPtrArray *jobs,
                  const struct split_moment *now);

/* Hands out what the cards have gained. The jobs must have been mapped to this reading. */
void split_gpus(struct split *split, const struct gpu_reading *reading, const GPtrArray *jobs,
                const struct split_moment *now);

/* Gives a job that ends its part since the last call of the two above, and forgets the job. */
struct tracked_job;
void split_end(struct split *split, struct tracked_job *job, const struct split_moment *now);

void split_totals(const struct split *split, double totals[][ENERGY_METRIC_COUNT]);
