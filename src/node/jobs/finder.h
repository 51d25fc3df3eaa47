/* Finds the jobs' cgroups in every tree, and follows them as they come, change and go. A job's
 * counters vanish with its cgroup, so the finder watches with inotify and scans only as a
 * backup. */
#pragma once

#include <event2/event.h>

#include "node/cgroup/mounts.h"
#include "scheduler/site.h"

enum cgroup_change {
    CGROUP_CHILD_MADE,
    CGROUP_CHILD_REMOVED,
    CGROUP_FILES_REPLACED,
    /* These two are reported only by a finder that watches closely. */
    CGROUP_PROCESSES_CHANGED,
    CGROUP_FILE_WRITTEN, /* any other file, such as a limit */
};

struct job_cgroup {
    const char *path;
    unsigned controllers;
    uint64_t inode;
    bool just_made; /* found by an inotify event, and not by a scan */
};

/* On v1 one job has a cgroup in each of several trees, and each is reported. */
struct finder_hooks {
    /* Returns what the other hooks get as their job, or NULL to refuse it. */
    void *(*appeared)(const struct job_cgroup *found, void *data);
    void (*changed)(void *job, enum cgroup_change change, const char *name, void *data);
    void (*vanished)(void *job, unsigned controllers, void *data);
};

struct finder;

/* The finder keeps mounts up to date. Nothing is reported before the first scan. */
struct finder *finder_new(struct event_base *base, const struct site *site,
                          struct cgroup_mounts *mounts, bool closely,
                          const struct finder_hooks *hooks, void *data);
void finder_free(struct finder *finder);

void finder_scan(struct finder *finder);

/* Handles the events that are waiting. With periodic set it also scans, if a scan is due. */
void finder_catch_up(struct finder *finder, bool periodic);

/* Whether a change may have gone unreported since the last sample. */
bool finder_misses_events(const struct finder *finder);

/* How many jobs' cgroups the appeared hook refused in the last scan, counting a v1 job once. */
unsigned finder_refused(const struct finder *finder);

/* The schedulers' parent cgroups that are being followed, as paths below their mounts. */
GPtrArray *finder_parents(const struct finder *finder);
