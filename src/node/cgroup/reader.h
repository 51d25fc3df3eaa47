/* Measures a job's cgroup, whichever its scheduler and cgroup version. Reading a file that is
 * already open costs an eighth of opening it, so the counter files stay open, within a budget. */
#pragma once

#include "node/cgroup/files.h"
#include "node/cgroup/memory_bound.h"
#include "node/cgroup/tree.h"

/* What all readers of a node share. */
struct cgroup_readers {
    int spare_descriptors;
    bool swapless;
    struct disk_filter disks;
    double node_oom_kills; /* while this is unchanged, v1 needs no walk to count OOM kills */
    double node_huge_pages, node_read_at; /* on v1 only; the time is steady time */
    struct page_sizes page_sizes;
};

/* Raises the limit on open files as far as the budget could use. */
void cgroup_readers_init(struct cgroup_readers *readers, const root *node);
void cgroup_readers_clear(struct cgroup_readers *readers);

/* Call now and then: swap can be switched on at any time. */
void cgroup_readers_check_swap(struct cgroup_readers *readers);

/* Call before each pass over the jobs. */
void cgroup_readers_prepare(struct cgroup_readers *readers, const struct cgroup_mounts *mounts);

struct cgroup_reader {
    struct cgroup_readers *shared;
    int fds[CGROUP_FILE_COUNT];
    double user, system;     /* v1's total as last split by mode */
    double threads;          /* counted, for a job without the pids controller */
    double count_threads_at; /* steady time */
    unsigned cgroups_walked; /* by the last count */
    double oom_kills, node_oom_kills;
    struct memory_bound memory;
    double peak_good_until; /* steady time up to which the last peak that was read is valid */
    bool oom_walk_due;
    GHashTable *oom_kills_by_cgroup;
    /* The kernel's counters and its peak as earlier runs in this cgroup left them, indexed by enum
     * job_metric. NULL during the first run. */
    double *origins;
};

void cgroup_reader_init(struct cgroup_reader *reader, struct cgroup_readers *shared);
void cgroup_reader_clear(struct cgroup_reader *reader);

/* Closes the files; the next read opens them again. */
void cgroup_reader_close(struct cgroup_reader *reader);

bool cgroup_reader_is_open(const struct cgroup_reader *reader);

/* Sets the metrics that come from counter files; what cannot be read becomes unknown. A thorough
 * read also retries missing files, and reads the values that need a walk of the subtree. */
void cgroup_reader_read(struct cgroup_reader *reader, const struct cgroup *cgroup, bool thorough,
                        double values[JOB_METRIC_COUNT]);

/* Makes the reader measure a later run in the same cgroup. counted has the last known values of the
 * run before. */
void cgroup_reader_begin_run(struct cgroup_reader *reader, const struct cgroup *cgroup,
                             const double counted[JOB_METRIC_COUNT]);

/* Call when the cgroup has been removed from a v1 tree: if recreated there, it counts from 0. */
void cgroup_reader_forget_trees(struct cgroup_reader *reader, const struct cgroup *cgroup);

/* The job's own limit or, if lower, that of the child cgroup named by child, which may be NULL. */
double cgroup_memory_limit(const struct cgroup *cgroup, const char *child);

/* The size of the job's own CPU set; unknown if it only inherits one. */
double cgroup_cpus(const struct cgroup *cgroup);

/* That set's list of CPUs as a new string, or NULL. */
char *cgroup_cpuset(const struct cgroup *cgroup);
