/* Measures the batch job that "jobgauge run" is in. It reads only that job's cgroup and runs no
 * scheduler command, since a node may have one run on each of its cores. */
#pragma once

#include "node/cgroup/reader.h"
#include "node/sources/io/processes.h"
#include "scheduler/scheduler.h"

struct own_job {
    const struct site *site;
    const struct scheduler *scheduler;
    struct cgroup_mounts mounts;
    struct cgroup cgroup;
    struct cgroup_readers readers;
    struct cgroup_reader reader;
    struct process_io io;
    double io_read_at;
    struct job_description description;
    double before[JOB_METRIC_COUNT]; /* the job's values when the command started */
};

/* Takes the counters' starting values. NULL outside a job, or if its cgroup counts no CPU time. */
struct own_job *own_job_find(const struct site *site);

/* Sets the job's identity and allocation. It can block. */
void own_job_describe(struct own_job *self, double boot_time, struct job *job);

/* Sets the values, with counters from the command's start. */
void own_job_read(struct own_job *self, bool last, double values[JOB_METRIC_COUNT]);

bool own_job_has(const struct own_job *self, pid_t pid);

/* The scheduler whose variables say that we are in one of its jobs, or NULL. */
const struct scheduler *own_job_claimed(void);
