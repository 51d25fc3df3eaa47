/* Tracks the cgroups of this node's jobs: whether each runs, its counters and its description. */
#pragma once

#include "node/cgroup/reader.h"
#include "node/jobs/finder.h"
#include "node/jobs/short_jobs.h"
#include "node/jobs/users.h"
#include "scheduler/scheduler.h"

#define JOB_LIMIT 16384

/* One unbroken period in which a cgroup counts as running. All times in this file are steady
 * times. */
struct active_period {
    double since;
    bool sure; /* a job has run in it; it is not just a new or leftover cgroup */
    double emptied_at,
        emptied_cpu; /* when its last process was found gone, and its CPU time then */
    double first[JOB_METRIC_COUNT], highest[JOB_CGROUP_METRIC_COUNT];
};

/* One cgroup of a job. A job nearly always has just one on a node. */
struct tracked_job {
    struct job job; /* first, so that a pointer to it leads back here */
    struct tracker *tracker;
    const struct scheduler *scheduler;
    uint64_t serial; /* tells it from an earlier cgroup of that name, or an earlier run in it */
    /* Identifies the cgroup too, but stays the same when the agent restarts. On v1 it changes as
     * the cgroup appears in more trees. */
    uint64_t cgroup_number;
    int folder_rank;
    bool cgroup_number_is_final;
    bool seen_start, steps_only;

    struct cgroup cgroup;
    struct cgroup_reader reader;
    struct cgroup_last_populated last_populated;
    bool running;
    double empty_since;               /* steady time; unknown while it has processes */
    double counted[JOB_METRIC_COUNT]; /* the last known values, which outlast their files */
    double cpuset_size;
    double read_at;
    double rate_cpu, rate_time; /* where the next JOB_CPU_BUSY is counted from */

    struct active_period active_period;
    /* CPU time above explained_cpu, in a cgroup that seems idle, belongs to a run that we
     * missed. */
    double explained_cpu, quiet_since, unexplained_since;
    struct short_job short_job;

    struct job_description description;
    struct event *describe_timer;
    unsigned describe_attempts, settled_descriptions;
    bool describing;
    double reads_paid_at; /* when the budget for reading its processes is full again */
    double ask_at; /* when the scheduler may next be asked; unknown until it is first needed */
    unsigned asks_left;

    uint64_t found_after_reading, claimed_after_reading; /* counts of GPU readings */
    bool warned_of_gpu;
};

struct tracker {
    struct event_base *base;
    struct workers *workers;
    const struct options *options;
    struct site *site;
    double boot_time;

    struct cgroup_mounts mounts;
    struct cgroup_readers readers;
    struct finder *finder;
    struct users *users;
    GHashTable *by_path; /* of struct tracked_job */
    uint64_t serials;
    bool keeps_records;
    unsigned running;
    double shared_until, last_end; /* when several jobs last ran, and when one last ended */
    bool scanned;                  /* jobs found from here on are new */
    bool settled;                  /* nobody will wait for further descriptions */

    unsigned first_descriptions; /* that are under way */
    struct event *ask_timer;
    bool asking;
    double asked_at, ask_due;

    /* The sampler sets these. They decide whether to ask the scheduler about a job's GPUs. */
    const struct gpu_reading *gpus;
    uint64_t gpu_readings;

    bool changed; /* the set of running jobs, or what one of them is or holds */
    /* Called just before a job stops running, with its last values. */
    void (*on_ended)(struct tracked_job *job, void *data);
    void *data;
};

/* The caller fills base, workers, options, site, boot_time, keeps_records and gpus first. */
void tracker_start(struct tracker *tracker);
void tracker_clear(struct tracker *tracker);

/* Reads the counters of every running job; a periodic read takes limits and rates too. */
void tracker_read(struct tracker *tracker, bool periodic);

/* The job whose cgroup is at this path or above it, or NULL. */
struct tracked_job *tracker_find(const struct tracker *tracker, const char *path);

/* Checks whether the job has processes, and starts or ends it accordingly. */
void lifecycle_check(struct tracked_job *tracked);

/* Since when a running job's cgroup has been empty and idle; unknown if it is in use. */
double tracked_emptied_at(const struct tracked_job *tracked);

/* Reads the counters at once, for they may be gone in a moment. */
void tracked_read_last(struct tracked_job *tracked);

/* Reads counters and limits, and checks whether the job has started or ended. */
void tracked_glance(struct tracked_job *tracked);

/* Adds to what is known of the job. */
void tracked_describe(struct tracked_job *tracked, const struct job_description *description);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define TRACKER_FOREACH(tracker, tracked)                                                          \
    for (GHashTableIter each_,                                                                     \
         *go_ = (g_hash_table_iter_init(&each_, (tracker)->by_path), &each_);                      \
         go_; go_ = NULL)                                                                          \
        for (struct tracked_job * tracked; g_hash_table_iter_next(&each_, NULL, (void **)&tracked);)
// NOLINTEND(bugprone-macro-parentheses)
