#include "probe/cgroup/tree.h"

#include <string.h>

#include "util/number.h"

char *cgroup_read(const struct cgroup *cgroup, enum controller controller, const char *folder,
                  const char *file)
{
    if (!cgroup_has(cgroup, controller))
        return NULL;
    return root_read(cgroup->root, "%s/%s/%s/%s", cgroup->mounts->point[controller], cgroup->path,
                     folder, file);
}

GPtrArray *cgroup_folders(const struct cgroup *cgroup, enum controller controller)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    if (cgroup_has(cgroup, controller))
        g_ptr_array_add(folders, g_strdup(""));
    for (unsigned i = 0; i < folders->len && folders->len < CGROUP_FOLDER_LIMIT; i++) {
        const char *parent = folders->pdata[i];
        g_autoptr(GPtrArray) names =
            root_list(cgroup->root, ROOT_FOLDERS, "%s/%s/%s", cgroup->mounts->point[controller],
                      cgroup->path, parent);
        for (unsigned n = 0; names && n < names->len && folders->len < CGROUP_FOLDER_LIMIT; n++)
            g_ptr_array_add(folders,
                            g_strconcat(parent, *parent ? "/" : "", names->pdata[n], NULL));
    }
    return folders;
}

static enum population population_of(const struct cgroup *cgroup, enum controller controller,
                                     const char *folder)
{
    g_autofree char *pids = cgroup_read(cgroup, controller, folder, "cgroup.procs");
    if (!pids)
        return POPULATION_UNKNOWN;
    return pids[strspn(pids, " \n")] ? POPULATION_SOME : POPULATION_NONE;
}

enum population cgroup_population(const struct cgroup *cgroup, struct cgroup_witness *witness)
{
    if (witness->folder &&
        population_of(cgroup, witness->controller, witness->folder) == POPULATION_SOME)
        return POPULATION_SOME;
    g_clear_pointer(&witness->folder, g_free);
    enum population population = POPULATION_UNKNOWN;
    for (int c = 0; c < CONTROLLER_COUNT; c++) {
        g_autoptr(GPtrArray) folders = cgroup_folders(cgroup, c);
        for (unsigned i = 0; i < folders->len; i++) {
            enum population here = population_of(cgroup, c, folders->pdata[i]);
            if (here == POPULATION_SOME) {
                *witness = (struct cgroup_witness){ c, g_strdup(folders->pdata[i]) };
                return here;
            }
            population = MAX(population, here);
        }
    }
    return population;
}

double cgroup_count_threads(const struct cgroup *cgroup)
{
    if (!cgroup->controllers)
        return UNKNOWN;
    enum controller controller = __builtin_ctz(cgroup->controllers);
    const char *file = controller == CONTROLLER_UNIFIED ? "cgroup.threads" : "tasks";
    g_autoptr(GPtrArray) folders = cgroup_folders(cgroup, controller);
    double threads = 0;
    for (unsigned i = 0; i < folders->len; i++) {
        g_autofree char *ids = cgroup_read(cgroup, controller, folders->pdata[i], file);
        if (!ids && i == 0)
            return UNKNOWN;
        for (const char *at = ids; at && (at = strchr(at, '\n')); at++)
            threads++;
    }
    return threads;
}
