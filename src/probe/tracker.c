#include "probe/tracker.h"

#include <string.h>

#include "probe/allotment.h"
#include "probe/asker.h"
#include "probe/describer.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"

/* A rate over less time than this is mostly the noise of the kernel's accounting. */
#define SHORTEST_RATE_SECONDS 0.05

static void set_cpus(struct tracked_job *tracked)
{
    tracked->job.values[JOB_CPUS] = known_or(tracked->cpuset_size, tracked->description.cpus);
}

static void read_counters(struct tracked_job *tracked, bool thorough)
{
    const double *values = tracked->job.values;
    cgroup_reader_read(&tracked->reader, &tracked->cgroup, thorough, tracked->job.values);
    for (int m = 0; m < JOB_METRIC_COUNT; m++)
        tracked->counted[m] = known_or(values[m], tracked->counted[m]);
}

static void read_thoroughly(struct tracked_job *tracked)
{
    const struct manager *manager = tracked->manager;
    double *values = tracked->job.values;
    read_counters(tracked, true);
    values[JOB_MEMORY_LIMIT] = cgroup_memory_limit(&tracked->cgroup, manager->limit_folder);
    tracked->cpuset_size = allotment_cpus(manager, &tracked->cgroup);
    set_cpus(tracked);
}

static void take_rate(struct tracked_job *tracked, double now)
{
    double *values = tracked->job.values, elapsed = now - tracked->rate_time;
    if (elapsed < SHORTEST_RATE_SECONDS)
        return;
    double busy = (values[JOB_CPU_SECONDS] - tracked->rate_cpu) / elapsed;
    values[JOB_CPU_BUSY] = busy >= 0 ? busy : UNKNOWN;
    tracked->rate_cpu = values[JOB_CPU_SECONDS];
    tracked->rate_time = now;
}

static void set_running(struct tracked_job *tracked, bool running)
{
    struct tracker *tracker = tracked->tracker;
    if (tracked->running == running)
        return;
    tracked->running = running;
    tracker->changed = true;
    if (running) {
        read_thoroughly(tracked);
        tracked->rate_cpu = tracked->job.values[JOB_CPU_SECONDS];
        tracked->rate_time = clock_steady();
        describer_start(tracked);
        return;
    }
    if (tracker->on_ended)
        tracker->on_ended(tracked, tracker->data);
    cgroup_reader_close(&tracked->reader);
}

/* On v1 a job's folders go one by one, and the last of them may never go. */
static void check_life(struct tracked_job *tracked, bool being_removed)
{
    double now = clock_steady();
    if (cgroup_population(&tracked->cgroup, &tracked->witness) != POPULATION_NONE) {
        tracked->empty_since = UNKNOWN;
        set_running(tracked, true);
        return;
    }
    tracked->empty_since = being_removed ? -G_MAXDOUBLE : known_or(tracked->empty_since, now);
    set_running(tracked, now - tracked->empty_since < tracked->manager->empty_seconds);
}

void tracked_check_life(struct tracked_job *tracked)
{
    check_life(tracked, false);
}

static void name_owner(struct tracked_job *tracked)
{
    struct job_identity *is = &tracked->job.is;
    const char *user = tracked->description.is.user;
    g_autofree char *number = NULL;
    if (known(is->uid)) {
        number = g_strdup_printf("%.0f", is->uid);
        user = users_name(tracked->tracker->users, (unsigned)is->uid) ?: user ?: number;
    }
    if (g_strcmp0(user, is->user) == 0)
        return;
    g_free(is->user);
    is->user = g_strdup(user);
    job_changed(&tracked->job);
    tracked->tracker->changed = true;
}

void tracked_describe(struct tracked_job *tracked, const struct job_description *description)
{
    struct tracker *tracker = tracked->tracker;
    struct job *job = &tracked->job;
    unsigned claims_before = tracked->description.claims->len;
    job_description_merge(&tracked->description, description);
    if (tracked->description.claims->len != claims_before)
        tracked->claimed_after_reading = tracker->gpu_readings;
    job_identity_merge(&job->is, &tracked->description.is, true);
    if (tracker->options->cluster) {
        g_free(job->is.cluster);
        job->is.cluster = description_text(tracker->options->cluster);
    }
    job->memory_requested = tracked->description.memory;
    name_owner(tracked);
    set_cpus(tracked);
    job_changed(job);
    tracker->changed = true;
}

static void on_user_found(void *data)
{
    struct tracker *tracker = data;
    TRACKER_FOREACH (tracker, tracked)
        name_owner(tracked);
}

static struct tracked_job *tracked_new(struct tracker *tracker, const char *path, uint64_t inode)
{
    struct tracked_job *tracked = g_new0(struct tracked_job, 1);
    tracked->tracker = tracker;
    tracked->serial = ++tracker->serials;
    tracked->inode = inode;
    tracked->empty_since = tracked->cpuset_size = UNKNOWN;
    tracked->found_after_reading = tracker->gpu_readings;
    set_unknown(tracked->counted, JOB_METRIC_COUNT);
    job_description_init(&tracked->description);
    tracked->manager = manager_of_job(path, &tracked->description.is);
    job_init(&tracked->job, tracked->manager->name);
    job_identity_merge(&tracked->job.is, &tracked->description.is, true);
    tracked->job.cgroup = g_strdup(path);
    tracked->cgroup =
        (struct cgroup){ tracker->site->root, &tracker->mounts, tracked->job.cgroup, 0 };
    cgroup_reader_init(&tracked->reader, &tracker->readers);
    describer_attach(tracked);
    asker_attach(tracked);
    g_hash_table_insert(tracker->by_path, tracked->job.cgroup, tracked);
    return tracked;
}

static void tracked_free(void *data)
{
    struct tracked_job *tracked = data;
    event_free(tracked->describe_timer);
    cgroup_reader_clear(&tracked->reader);
    job_description_clear(&tracked->description);
    g_free(tracked->witness.folder);
    job_clear(&tracked->job);
    g_free(tracked);
}

static void *on_appeared(const char *path, unsigned controllers, uint64_t inode, void *data)
{
    struct tracker *tracker = data;
    struct tracked_job *tracked = g_hash_table_lookup(tracker->by_path, path);
    if (!tracked && g_hash_table_size(tracker->by_path) >= JOB_LIMIT) {
        log_once("job-limit",
                 "this node has more than the limit of %d jobs; the rest are not measured",
                 JOB_LIMIT);
        return NULL;
    }
    tracked = tracked ?: tracked_new(tracker, path, inode);
    tracked->cgroup.controllers |= controllers;
    /* The first scan has the other trees still to come. */
    if (!tracker->scanned)
        return tracked;
    if (tracked->running)
        read_thoroughly(tracked);
    tracked->empty_since = UNKNOWN;
    tracked_check_life(tracked);
    describer_start(tracked);
    return tracked;
}

static void on_changed(void *job, enum folder_change change, void *data)
{
    struct tracked_job *tracked = job;
    struct tracker *tracker = data;
    if (change == FOLDER_CHILD_MADE)
        describer_start(tracked);
    if (change == FOLDER_FILES_REPLACED)
        cgroup_reader_close(&tracked->reader);
    if (change == FOLDER_CHILD_REMOVED && tracked->running) {
        cgroup_readers_prepare(&tracker->readers, &tracker->mounts);
        read_counters(tracked, false);
    }
}

static void on_vanished(void *job, unsigned controllers, void *data)
{
    struct tracked_job *tracked = job;
    struct tracker *tracker = data;
    tracked->cgroup.controllers &= ~controllers;
    if (tracked->cgroup.controllers) {
        cgroup_reader_close(&tracked->reader);
        if (tracked->running)
            check_life(tracked, true);
        return;
    }
    set_running(tracked, false);
    g_hash_table_remove(tracker->by_path, tracked->job.cgroup);
}

void tracker_start(struct tracker *tracker)
{
    static const struct finder_hooks hooks = { on_appeared, on_changed, on_vanished };
    root *node = tracker->site->root;
    tracker->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tracked_free);
    tracker->users = users_new(tracker->workers, node, on_user_found, tracker);
    tracker->finder = finder_new(tracker->base, node, &tracker->mounts, &hooks, tracker);
    cgroup_readers_init(&tracker->readers, node);
    asker_init(tracker);
    finder_scan(tracker->finder);
    tracker->scanned = tracker->changed = true;
    cgroup_readers_prepare(&tracker->readers, &tracker->mounts);
    TRACKER_FOREACH (tracker, tracked)
        tracked_check_life(tracked);
}

void tracker_clear(struct tracker *tracker)
{
    finder_free(tracker->finder);
    g_hash_table_unref(tracker->by_path);
    event_free(tracker->ask_timer);
    users_free(tracker->users);
    cgroup_readers_clear(&tracker->readers);
}

void tracker_read(struct tracker *tracker, bool periodic)
{
    finder_catch_up(tracker->finder, periodic);
    cgroup_readers_prepare(&tracker->readers, &tracker->mounts);
    TRACKER_FOREACH (tracker, tracked) {
        if (tracked->running && periodic) {
            read_thoroughly(tracked);
            take_rate(tracked, clock_steady());
            name_owner(tracked);
        } else if (tracked->running) {
            read_counters(tracked, false);
        }
        if (periodic)
            tracked_check_life(tracked);
    }
}

struct tracked_job *tracker_find(const struct tracker *tracker, const char *path)
{
    g_autofree char *folder = g_strdup(path);
    for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
        *end = '\0';
        struct tracked_job *tracked = g_hash_table_lookup(tracker->by_path, folder);
        if (tracked)
            return tracked;
    }
    return NULL;
}
