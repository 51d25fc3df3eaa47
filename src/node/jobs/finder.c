#include "node/jobs/finder.h"

#include <errno.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "scheduler/scheduler.h"
#include "util/clock.h"
#include "util/log.h"

#define SCAN_SECONDS 60
#define DEPTH_LIMIT 8
#define EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR)
/* So that a flood of events leaves the loop time for scrapes. */
#define READS_PER_TURN 16

struct watched {
    char *key;        /* the mount point and the path */
    const char *path; /* within key */
    enum controller tree;
    uint64_t inode;
    int watch, events_watch;
    unsigned scan; /* the last one that saw it */
    void *job;     /* NULL for a cgroup above the jobs */
};

struct finder {
    const struct site *site;
    struct cgroup_mounts *mounts;
    const struct finder_hooks *hooks;
    void *data;
    bool closely, scanning;

    int inotify;
    struct event *readable;
    GHashTable *by_key, *by_watch;
    unsigned scan;
    double scanned_at;
    double overflow_counts_until; /* steady time */
    bool scan_failed; /* something could not be read, so what was not seen may still be there */
    bool must_poll;   /* a watch is missing, or a job was refused */
    unsigned refused[CONTROLLER_COUNT];
};

/* The kernel tells a directory's watchers of a change in cgroup.events only while it has the file's
 * inode in memory, which a watch on the file ensures. */
static void watch_events(const struct finder *finder, struct watched *entry, const char *path)
{
    g_autofree char *file = g_strconcat(path, "/cgroup.events", NULL);
    entry->events_watch = inotify_add_watch(finder->inotify, file, IN_DELETE_SELF);
}

static void watch(struct finder *finder, struct watched *entry, bool job)
{
    g_autofree char *path = g_strconcat(finder->site->root->path, "/", entry->key, NULL);
    bool closely = job && finder->closely;
    entry->watch = inotify_add_watch(finder->inotify, path, EVENTS | (closely ? IN_MODIFY : 0));
    if (closely && entry->tree == CONTROLLER_UNIFIED)
        watch_events(finder, entry, path);
    if (entry->watch >= 0) {
        g_hash_table_insert(finder->by_watch, GINT_TO_POINTER(entry->watch), entry);
    } else if (errno != ENOENT && errno != EACCES) {
        finder->must_poll = true;
        log_once("inotify",
                 "cannot watch cgroups, so jobs shorter than --interval can be missed; raise "
                 "fs.inotify.max_user_watches and fs.inotify.max_user_instances");
    }
}

/* Frees an entry that has been taken out of by_key. */
static void release(struct finder *finder, struct watched *entry)
{
    if (g_hash_table_lookup(finder->by_watch, GINT_TO_POINTER(entry->watch)) == entry) {
        g_hash_table_remove(finder->by_watch, GINT_TO_POINTER(entry->watch));
        inotify_rm_watch(finder->inotify, entry->watch);
    }
    if (entry->events_watch > 0)
        inotify_rm_watch(finder->inotify, entry->events_watch);
    if (entry->job)
        finder->hooks->vanished(entry->job, cgroup_mounts_sharing(finder->mounts, entry->tree),
                                finder->data);
    g_free(entry->key);
    g_free(entry);
}

static bool is_job(const struct site *site, const char *path)
{
    struct job_identity identity;
    job_identity_init(&identity);
    bool matches = scheduler_of_job(site, path, &identity);
    job_identity_clear(&identity);
    return matches;
}

static bool is_parent(const struct site *site, const char *path)
{
    unsigned depth = 0;
    for (const char *at = path; (at = strchr(at, '/')); at++)
        depth++;
    return !*path || (depth < DEPTH_LIMIT && schedulers_look_below(site, path));
}

static struct watched *add(struct finder *finder, enum controller tree, const char *key,
                           const char *path, uint64_t inode)
{
    bool job = is_job(finder->site, path);
    if (!job && !is_parent(finder->site, path))
        return NULL;
    struct watched *entry = g_new(struct watched, 1);
    *entry = (struct watched){ .key = g_strdup(key), .tree = tree, .inode = inode };
    entry->path = entry->key + strlen(key) - strlen(path);
    /* Add the watch before the first read, so that no change between the two is missed. */
    watch(finder, entry, job);
    const struct job_cgroup found = { path, cgroup_mounts_sharing(finder->mounts, tree), inode,
                                      !finder->scanning };
    if (job && !(entry->job = finder->hooks->appeared(&found, finder->data))) {
        finder->refused[tree]++;
        finder->must_poll = true;
        release(finder, entry);
        return NULL;
    }
    g_hash_table_insert(finder->by_key, entry->key, entry);
    return entry;
}

static bool means_gone(int reason)
{
    return reason == ENOENT || reason == ENOTDIR || reason == ENODEV || reason == EACCES;
}

static char *child_path(const char *path, const char *name)
{
    return g_strconcat(path, *path ? "/" : "", name, NULL);
}

/* Updates what we know of one cgroup and its descendants from the file system. Events can be late
 * or repeated, so they are used only as hints of where to look. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEPTH_LIMIT
static void visit(struct finder *finder, enum controller tree, const char *path)
{
    g_autofree char *key = g_strconcat(finder->mounts->point[tree], "/", path, NULL);
    struct watched *entry = g_hash_table_lookup(finder->by_key, key);
    struct stat status;
    bool exists = root_stat(finder->site->root, &status, "%s", key);
    if (!exists && !means_gone(errno)) {
        finder->scan_failed = finder->must_poll = true;
        return;
    }
    if (entry && (!exists || status.st_ino != entry->inode)) {
        g_hash_table_remove(finder->by_key, key);
        release(finder, g_steal_pointer(&entry));
    }
    if (!exists || (!entry && !(entry = add(finder, tree, key, path, status.st_ino))))
        return;
    entry->scan = finder->scan;
    if (entry->watch < 0)
        watch(finder, entry, entry->job != NULL);
    if (entry->job)
        return;
    g_autoptr(GPtrArray) names = root_list(finder->site->root, ROOT_FOLDERS, "%s", key);
    if (!names && !means_gone(errno))
        finder->scan_failed = finder->must_poll = true;
    for (unsigned i = 0; names && i < names->len; i++) {
        g_autofree char *child = child_path(path, names->pdata[i]);
        visit(finder, tree, child);
    }
}

static void release_unseen(struct finder *finder)
{
    GHashTableIter each;
    void *value;
    g_hash_table_iter_init(&each, finder->by_key);
    while (g_hash_table_iter_next(&each, NULL, &value))
        if (((struct watched *)value)->scan != finder->scan) {
            g_hash_table_iter_remove(&each);
            release(finder, value);
        }
}

void finder_scan(struct finder *finder)
{
    finder->scan++;
    finder->scanned_at = clock_steady();
    finder->scan_failed = finder->must_poll = false;
    memset(finder->refused, 0, sizeof finder->refused);
    cgroup_mounts_update(finder->mounts, finder->site->root);
    finder->scanning = true;
    for (int tree = 0; tree < CONTROLLER_COUNT; tree++) {
        unsigned sharing = cgroup_mounts_sharing(finder->mounts, tree);
        if (sharing && __builtin_ctz(sharing) == tree)
            visit(finder, tree, "");
    }
    finder->scanning = false;
    finder->must_poll |= g_hash_table_size(finder->by_key) == 0;
    if (!finder->scan_failed)
        release_unseen(finder);
}

static void report_change(const struct finder *finder, void *job, const struct inotify_event *event)
{
    static const char *const process_files[] = { "cgroup.events", "cgroup.procs", "tasks", NULL };
    enum cgroup_change change = CGROUP_FILES_REPLACED;
    if (event->mask & IN_ISDIR)
        change = event->mask & (IN_CREATE | IN_MOVED_TO) ? CGROUP_CHILD_MADE : CGROUP_CHILD_REMOVED;
    if (event->mask & IN_MODIFY)
        change = g_strv_contains(process_files, event->name) ? CGROUP_PROCESSES_CHANGED
                                                             : CGROUP_FILE_WRITTEN;
    finder->hooks->changed(job, change, event->name, finder->data);
}

/* Returns false if only a scan can tell what has happened. */
static bool handle(struct finder *finder, const struct inotify_event *event)
{
    struct watched *entry = g_hash_table_lookup(finder->by_watch, GINT_TO_POINTER(event->wd));
    if (event->mask & IN_Q_OVERFLOW)
        finder->overflow_counts_until = clock_steady() + SCAN_SECONDS;
    if (!entry)
        return !(event->mask & IN_Q_OVERFLOW);
    if (event->mask & IN_IGNORED) {
        /* The cgroup is gone, even if a new one has been given its name and its inode number. */
        g_autofree char *path = g_strdup(entry->path);
        enum controller tree = entry->tree;
        g_hash_table_remove(finder->by_key, entry->key);
        release(finder, entry);
        visit(finder, tree, path);
    } else if (entry->job && event->len) {
        report_change(finder, entry->job, event);
    } else if (event->mask & IN_ISDIR && event->len) {
        g_autofree char *child = child_path(entry->path, event->name);
        visit(finder, entry->tree, child);
        return !(event->mask & IN_MOVED_FROM) || is_job(finder->site, child);
    }
    return true;
}

bool finder_misses_events(const struct finder *finder)
{
    return finder->must_poll ||
           (finder->overflow_counts_until > 0 && clock_steady() < finder->overflow_counts_until);
}

void finder_catch_up(struct finder *finder, bool periodic)
{
    bool scan =
        periodic && (finder->must_poll || clock_steady() - finder->scanned_at >= SCAN_SECONDS);
    _Alignas(struct inotify_event) char events[4096];
    ssize_t length;
    for (int reads = 0;
         reads < READS_PER_TURN && (length = read(finder->inotify, events, sizeof events)) > 0;
         reads++)
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const void *)at;
            scan |= !handle(finder, event);
            at += sizeof *event + event->len;
        }
    if (scan)
        finder_scan(finder);
}

static void on_readable(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *finder)
{
    finder_catch_up(finder, false);
}

struct finder *finder_new(struct event_base *base, const struct site *site,
                          struct cgroup_mounts *mounts, bool closely,
                          const struct finder_hooks *hooks, void *data)
{
    struct finder *finder = g_new(struct finder, 1);
    *finder = (struct finder){ .site = site,
                               .mounts = mounts,
                               .hooks = hooks,
                               .data = data,
                               .closely = closely,
                               .inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                               .by_key = g_hash_table_new(g_str_hash, g_str_equal),
                               .by_watch = g_hash_table_new(NULL, NULL) };
    finder->readable = event_new(base, finder->inotify, EV_READ | EV_PERSIST, on_readable, finder);
    if (finder->inotify >= 0)
        event_add(finder->readable, NULL);
    return finder;
}

void finder_free(struct finder *finder)
{
    event_free(finder->readable);
    if (finder->inotify >= 0)
        close(finder->inotify);
    g_autoptr(GList) entries = g_hash_table_get_values(finder->by_key);
    g_hash_table_unref(finder->by_key);
    g_hash_table_unref(finder->by_watch);
    for (GList *link = entries; link; link = link->next) {
        g_free(((struct watched *)link->data)->key);
        g_free(link->data);
    }
    g_free(finder);
}

unsigned finder_refused(const struct finder *finder)
{
    unsigned most = 0;
    for (int tree = 0; tree < CONTROLLER_COUNT; tree++)
        most = MAX(most, finder->refused[tree]);
    return most;
}

GPtrArray *finder_parents(const struct finder *finder)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GList) entries = g_hash_table_get_values(finder->by_key);
    for (GList *link = entries; link; link = link->next) {
        const struct watched *entry = link->data;
        if (!entry->job)
            g_ptr_array_add(paths, g_strdup(entry->path));
    }
    return paths;
}
