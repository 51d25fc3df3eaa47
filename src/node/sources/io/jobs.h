/* Keeps each job's JOB_IO_READ and JOB_IO_WRITTEN up to date, at a slow pace and on workers. */
#pragma once

#include "node/jobs/tracker.h"

struct job_io {
    struct tracker *tracker;
    bool *changed; /* set whenever a job has new values */
    GHashTable *accounts;
    uint64_t samples;
    unsigned reading; /* jobs that are on a worker */
};

void job_io_init(struct job_io *self, struct tracker *tracker, bool *changed);

/* Call it after the tracker's workers are freed. */
void job_io_clear(struct job_io *self);

/* Starts to read the jobs that are due. The IO of jobs already running at the first call counts
 * from then on, except with --once, which would then have nothing to show. */
void job_io_sample(struct job_io *self);

/* Starts to read every job, whether or not it is due. */
void job_io_sample_all(struct job_io *self);

void job_io_forget(struct job_io *self, const struct tracked_job *job);
