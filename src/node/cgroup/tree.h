/* The folders and processes below one cgroup. */
#pragma once

#include "node/cgroup/mounts.h"

/* A job's owner may be able to make folders, so a walk has an end. */
#define CGROUP_DESCENDANT_LIMIT 4096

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

/* Between these two calls, this thread opens the files of v2 jobs from their parent folder, which
 * spares the kernel most of each path. */
void cgroup_pass_begin(void);
void cgroup_pass_end(void);

/* A descriptor as from root_open. The folder is "" or a child's path. */
int cgroup_open(const struct cgroup *cgroup, enum controller controller, const char *folder,
                const char *file);

/* Reads the start of a file, and ends it with a null. False if it cannot be read. */
bool cgroup_read_start(const struct cgroup *cgroup, enum controller controller, const char *folder,
                       const char *file, char *text, size_t size);

/* A file of the cgroup or, with a folder other than "", of a child. NULL if it cannot be read. */
char *cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *folder,
                  const char *file);

/* The paths below the cgroup, parents first, beginning with "" for its own folder. */
GPtrArray *cgroup_descendants(const struct cgroup *cgroup, enum controller controller);

enum population { POPULATION_UNKNOWN, POPULATION_NONE, POPULATION_SOME };

/* Where a process was last seen, which saves the walk while it stays. */
struct cgroup_last_populated {
    enum controller controller;
    char *folder;
};

enum population cgroup_population(const struct cgroup *cgroup,
                                  struct cgroup_last_populated *last_populated);

/* The threads in the whole subtree, or unknown. */
double cgroup_count_threads(const struct cgroup *cgroup);
