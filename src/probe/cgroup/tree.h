/* The folders and processes below one cgroup. */
#pragma once

#include "probe/cgroup/mounts.h"

/* A job's owner may be able to make folders, so a walk has an end. */
#define CGROUP_FOLDER_LIMIT 4096

/* One job's cgroup. */
struct cgroup {
    const root *root;
    const struct cgroup_mounts *mounts;
    const char *path;
    unsigned controllers; /* a bit for each one in whose tree the folder exists */
};

static inline bool cgroup_has(const struct cgroup *cgroup, enum controller controller)
{
    return cgroup->controllers & 1U << controller;
}

/* A file of the cgroup or, with a folder other than "", of a child. NULL if it cannot be read. */
char *cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *folder,
                  const char *file);

/* The paths below the cgroup, parents first, beginning with "" for its own folder. */
GPtrArray *cgroup_folders(const struct cgroup *cgroup, enum controller controller);

enum population { POPULATION_UNKNOWN, POPULATION_NONE, POPULATION_SOME };

/* Where a process was last seen, which saves the walk while it stays. */
struct cgroup_witness {
    enum controller controller;
    char *folder;
};

enum population cgroup_population(const struct cgroup *cgroup, struct cgroup_witness *witness);

/* The threads in the whole subtree, or unknown. */
double cgroup_count_threads(const struct cgroup *cgroup);
