/* Reads the files of one cgroup, and walks its descendants and their processes. */
#pragma once

#include "node/cgroup/mounts.h"

/* A job's owner may be able to create cgroups, so a walk stops after this many. */
#define CGROUP_DESCENDANT_LIMIT 4096

/* One job's cgroup. */
struct cgroup {
    const root *root;
    const struct cgroup_mounts *mounts;
    const char *path;
    unsigned controllers; /* a bit for each one in whose tree the cgroup exists */
};

static inline bool cgroup_has(const struct cgroup *cgroup, enum controller controller)
{
    return cgroup->controllers & 1U << controller;
}

/* Returns a descriptor as root_open does. child is "" or the path of a child cgroup. */
int cgroup_open(const struct cgroup *cgroup, enum controller controller, const char *child,
                const char *file);

/* Reads the start of a file, and ends it with a null. False if it cannot be read. */
bool cgroup_read_start(const struct cgroup *cgroup, enum controller controller, const char *child,
                       const char *file, char *text, size_t size);

/* Reads a file of the cgroup or, if child is not "", of that child. NULL if it cannot be read. */
char *cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *child,
                  const char *file);

/* The relative paths of all descendants, parents first, beginning with "" for the cgroup itself. */
GPtrArray *cgroup_descendants(const struct cgroup *cgroup, enum controller controller);

enum population { POPULATION_UNKNOWN, POPULATION_NONE, POPULATION_SOME };

/* The cgroup in which a process was last seen. While it still has one, no walk is needed. */
struct cgroup_last_populated {
    enum controller controller;
    char *child;
};

enum population cgroup_population(const struct cgroup *cgroup,
                                  struct cgroup_last_populated *last_populated);

/* The threads in the whole subtree, or unknown. Sets *walked to the number of its cgroups. */
double cgroup_count_threads(const struct cgroup *cgroup, unsigned *walked);
