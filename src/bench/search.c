/* Finds benchmarks of all of MDBenchmark's generations. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/benchmark.h"
#include "util/error.h"
#include "util/log.h"

#define FIRST_GENERATION_PATTERN "Sim.*-*-*-*-*.json"

struct listing {
    GPtrArray *folders;
    bool has_metadata;
    char *first_generation_file;
};

/* A symbolic link to a folder does not count. */
static bool is_folder(DIR *folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

static bool list(const char *path, struct listing *listing)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (strcmp(name, METADATA_FOLDER) == 0)
            listing->has_metadata = true;
        else if (!listing->first_generation_file && fnmatch(FIRST_GENERATION_PATTERN, name, 0) == 0)
            listing->first_generation_file = g_strdup(name);
        else if (!g_strv_contains((const char *[]){ ".", "..", ".git", NULL }, name) &&
                 is_folder(folder, entry))
            g_ptr_array_add(listing->folders, strcmp(path, ".") == 0
                                                  ? g_strdup(name)
                                                  : g_build_filename(path, name, NULL));
    }
    closedir(folder);
    return true;
}

/* Adds the folder if it is a benchmark, and its own folders to those still to visit. */
static bool visit(const char *path, GPtrArray *pending, GPtrArray *found)
{
    struct listing listing = { .folders = pending };
    if (!list(path, &listing))
        return false;
    g_autofree char *old_file = listing.first_generation_file;
    if (!listing.has_metadata && !old_file)
        return true;
    g_autoptr(GError) error = NULL;
    benchmark *one = benchmark_read(path, listing.has_metadata ? NULL : old_file, &error);
    if (one)
        g_ptr_array_add(found, one);
    else
        log_warning("leaving out a benchmark: %s", error->message);
    return true;
}

static int compare(const void *first, const void *second)
{
    const benchmark *a = *(benchmark *const *)first, *b = *(benchmark *const *)second;
    return setup_compare(&a->setup, &b->setup)
               ?: a->setup.repeat - b->setup.repeat ?: strcmp(a->path, b->path);
}

void benchmarks_sort(GPtrArray *benchmarks)
{
    g_ptr_array_sort(benchmarks, compare);
}

static bool search(const char *directory, GPtrArray *found, GError **error)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    if (!visit(directory, pending, found))
        return fail_with(error, "cannot read the folder %s: %s", directory, g_strerror(errno));
    while (pending->len > 0 && found->len <= BENCHMARK_LIMIT) {
        g_autofree char *path = g_strdup(pending->pdata[pending->len - 1]);
        g_ptr_array_remove_index(pending, pending->len - 1);
        if (!visit(path, pending, found))
            log_warning("cannot read the folder %s: %s", path, g_strerror(errno));
    }
    if (found->len > BENCHMARK_LIMIT)
        return fail_as(error, ERROR_TOO_LARGE,
                       "%s holds more than the limit of %d benchmarks; name a part of it with -d",
                       directory, BENCHMARK_LIMIT);
    return found->len > 0 ||
           fail_as(error, ERROR_NOT_FOUND, "no benchmarks in %s; generate some, or give -d DIR",
                   strcmp(directory, ".") == 0 ? "this folder" : directory);
}

GPtrArray *benchmarks_find(const char *directory, GError **error)
{
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)benchmark_free);
    if (!search(directory ?: ".", found, error))
        return NULL;
    benchmarks_sort(found);
    return g_steal_pointer(&found);
}
