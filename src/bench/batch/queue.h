/* Finds and cancels benchmarks' jobs. Each batch system is asked once for all of a user's jobs. */
#pragma once

#include "bench/benchmark.h"

enum presence { JOB_UNKNOWN, JOB_GONE, JOB_WAITING, JOB_RUNNING };

typedef struct queue queue;
queue *queue_new(void);
void queue_free(queue *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(queue, queue_free)

/* Jobs that MDBenchmark submitted have no id on record; Slurm's are found by their folder. */
enum presence queue_find(queue *self, const benchmark *one);

/* What is noted of the benchmark's job; NULL if it has none of its own. */
const json_t *queue_own_job(const benchmark *one);

/* Records a new job. process is the leader of a local run, and 0 otherwise. */
void queue_note_job(benchmark *one, const char *system, const char *id, GPid process);

/* Cancels their jobs, marks them as cancelled and waits until they have stopped writing. Returns
 * the benchmarks whose job could not be ended, with a warning for each. */
GPtrArray *queue_cancel(queue *self, const GPtrArray *benchmarks);
