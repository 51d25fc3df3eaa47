#include "node/cgroup/tree.h"

#include <string.h>
#include <unistd.h>

#include "util/number.h"

int cgroup_open(const struct cgroup *cgroup, enum controller controller, const char *child,
                const char *file)
{
    return root_open(cgroup->root, "%s/%s/%s/%s", cgroup->mounts->point[controller], cgroup->path,
                     child, file);
}

bool cgroup_read_start(const struct cgroup *cgroup, enum controller controller, const char *child,
                       const char *file, char *text, size_t size)
{
    int fd = cgroup_has(cgroup, controller) ? cgroup_open(cgroup, controller, child, file) : -1;
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, size - 1);
    close(fd);
    text[MAX(length, 0)] = '\0';
    return length >= 0;
}

char *cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *child,
                  const char *file)
{
    if (!cgroup_has(cgroup, controller))
        return NULL;
    return root_read(cgroup->root, "%s/%s/%s/%s", cgroup->mounts->point[controller], cgroup->path,
                     child, file);
}

/* Most cgroups have no children, which their link count tells faster than a listing of their many
 * files. A file system that keeps no such count gives 1. */
static bool is_leaf(const struct cgroup *cgroup, enum controller controller, const char *child)
{
    struct stat status;
    return root_stat(cgroup->root, &status, "%s/%s/%s", cgroup->mounts->point[controller],
                     cgroup->path, child) &&
           status.st_nlink == 2;
}

GPtrArray *cgroup_descendants(const struct cgroup *cgroup, enum controller controller)
{
    GPtrArray *subtree = g_ptr_array_new_with_free_func(g_free);
    if (cgroup_has(cgroup, controller))
        g_ptr_array_add(subtree, g_strdup(""));
    for (unsigned i = 0; i < subtree->len && subtree->len < CGROUP_DESCENDANT_LIMIT; i++) {
        const char *parent = subtree->pdata[i];
        if (is_leaf(cgroup, controller, parent))
            continue;
        g_autoptr(GPtrArray) names =
            root_list(cgroup->root, ROOT_FOLDERS, "%s/%s/%s", cgroup->mounts->point[controller],
                      cgroup->path, parent);
        for (unsigned n = 0; names && n < names->len && subtree->len < CGROUP_DESCENDANT_LIMIT; n++)
            g_ptr_array_add(subtree,
                            g_strconcat(parent, *parent ? "/" : "", names->pdata[n], NULL));
    }
    return subtree;
}

static enum population population_of(const struct cgroup *cgroup, enum controller controller,
                                     const char *child)
{
    char pids[32];
    if (!cgroup_read_start(cgroup, controller, child, "cgroup.procs", pids, sizeof pids))
        return POPULATION_UNKNOWN;
    return pids[strspn(pids, " \n")] ? POPULATION_SOME : POPULATION_NONE;
}

enum population cgroup_population(const struct cgroup *cgroup,
                                  struct cgroup_last_populated *last_populated)
{
    if (last_populated->child &&
        population_of(cgroup, last_populated->controller, last_populated->child) == POPULATION_SOME)
        return POPULATION_SOME;
    g_clear_pointer(&last_populated->child, g_free);
    enum population population = POPULATION_UNKNOWN;
    for (int c = 0; c < CONTROLLER_COUNT; c++) {
        g_autoptr(GPtrArray) subtree = cgroup_descendants(cgroup, c);
        for (unsigned i = 0; i < subtree->len; i++) {
            enum population here = population_of(cgroup, c, subtree->pdata[i]);
            if (here == POPULATION_SOME) {
                *last_populated = (struct cgroup_last_populated){ c, g_strdup(subtree->pdata[i]) };
                return here;
            }
            population = MAX(population, here);
        }
    }
    return population;
}

double cgroup_count_threads(const struct cgroup *cgroup, unsigned *walked)
{
    if (!cgroup->controllers)
        return UNKNOWN;
    enum controller controller = __builtin_ctz(cgroup->controllers);
    const char *file = controller == CONTROLLER_UNIFIED ? "cgroup.threads" : "tasks";
    g_autoptr(GPtrArray) subtree = cgroup_descendants(cgroup, controller);
    *walked = subtree->len;
    double threads = 0;
    for (unsigned i = 0; i < subtree->len; i++) {
        g_autofree char *ids = cgroup_read(cgroup, controller, subtree->pdata[i], file);
        if (!ids && i == 0)
            return UNKNOWN;
        for (const char *at = ids; at && (at = strchr(at, '\n')); at++)
            threads++;
    }
    return threads;
}
