#include "probe/tracker.h"

#include <fcntl.h>
#include <string.h>

#include "probe/allotment.h"
#include "probe/asker.h"
#include "probe/describer.h"
#include "probe/summary.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"

/* A rate over less time than this is mostly the noise of the kernel's accounting. */
#define SHORTEST_RATE_SECONDS 0.05
/* How long a new folder gets to show a process, before we judge by other signs. */
#define DOUBT_SECONDS 1
/* A job's last process is still charged a little after it has left the list. */
#define EXIT_CPU_SECONDS 0.05

static void set_cpus(struct tracked_job *tracked)
{
    tracked->job.values[JOB_CPUS] = known_or(tracked->cpuset_size, tracked->description.cpus);
}

static void read_counters(struct tracked_job *tracked, bool thorough)
{
    const double *values = tracked->job.values;
    double *highest = tracked->stint.highest;
    cgroup_reader_read(&tracked->reader, &tracked->cgroup, thorough, tracked->job.values);
    tracked->read_at = clock_steady();
    for (int m = 0; m < JOB_CGROUP_METRIC_COUNT; m++) {
        if (!known(values[m]))
            continue;
        tracked->counted[m] = values[m];
        highest[m] = highest[m] > values[m] ? highest[m] : values[m];
    }
}

static void read_thoroughly(struct tracked_job *tracked)
{
    const struct manager *manager = tracked->manager;
    double *values = tracked->job.values;
    values[JOB_MEMORY_LIMIT] = cgroup_memory_limit(&tracked->cgroup, manager->limit_folder);
    tracked->cpuset_size = allotment_cpus(manager, &tracked->cgroup);
    set_cpus(tracked);
    read_counters(tracked, true);
}

void tracked_read_last(struct tracked_job *tracked)
{
    struct cgroup_readers *readers = &tracked->tracker->readers;
    read_counters(tracked, false);
    cgroup_readers_prepare(readers, &tracked->tracker->mounts);
    if (known(readers->node_oom_kills) && readers->node_oom_kills != tracked->reader.node_oom_kills)
        read_counters(tracked, false);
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

static void start(struct tracked_job *tracked)
{
    struct tracker *tracker = tracked->tracker;
    struct stint *stint = &tracked->stint;
    tracked->running = true;
    if (++tracker->running > 1)
        tracker->company_until = INFINITY;
    stint->sure = false;
    set_unknown(stint->highest, JOB_CGROUP_METRIC_COUNT);
    read_thoroughly(tracked);
    memcpy(stint->first, tracked->job.values, sizeof stint->first);
    tracked->rate_cpu = tracked->job.values[JOB_CPU_SECONDS];
    stint->since = tracked->rate_time = tracked->read_at;
    describer_start(tracked);
}

static void end(struct tracked_job *tracked)
{
    struct tracker *tracker = tracked->tracker;
    if (tracker->on_ended)
        tracker->on_ended(tracked, tracker->data);
    tracked->running = false;
    tracker->last_end = clock_steady();
    if (--tracker->running == 1)
        tracker->company_until = tracker->last_end;
    if (!tracked->stint.sure)
        return;
    tracked->first_since = known_or(tracked->first_since, tracked->stint.since);
    tracked->explained_cpu = tracked->counted[JOB_CPU_SECONDS] + EXIT_CPU_SECONDS;
    tracked->quiet_since = tracker->last_end;
    tracked->unexplained_since = UNKNOWN;
}

static void set_running(struct tracked_job *tracked, bool running)
{
    if (tracked->running == running)
        return;
    (running ? start : end)(tracked);
    tracked->tracker->changed = true;
    /* The lookout still has use for the files of a folder that is yet to get its job. */
    if (!running && (tracked->stint.sure || !tracked->tracker->keeps_records))
        cgroup_reader_close(&tracked->reader);
}

/* Processes that came and went between two looks leave only their CPU time. */
static void start_missed_run(struct tracked_job *tracked, bool being_removed, double now)
{
    if (!tracked->tracker->keeps_records || (tracked->running && tracked->stint.sure) ||
        !(tracked->counted[JOB_CPU_SECONDS] > tracked->explained_cpu))
        return;
    tracked->unexplained_since = known_or(tracked->unexplained_since, now);
    if (!being_removed && now - tracked->unexplained_since < DOUBT_SECONDS)
        return;
    set_running(tracked, true);
    tracked->stint.sure = true;
    tracked->stint.since = fmax(tracked->quiet_since,
                                tracked->unexplained_since - tracked->tracker->options->interval);
}

/* On v1 a job's folders go one by one, and the last of them may never go. */
static void check_life(struct tracked_job *tracked, bool being_removed)
{
    double now = clock_steady();
    enum population population = cgroup_population(&tracked->cgroup, &tracked->witness);
    if (population == POPULATION_UNKNOWN && !tracked->running && tracked->stint.sure)
        return;
    if (population != POPULATION_NONE) {
        tracked->empty_since = UNKNOWN;
        set_running(tracked, true);
        tracked->stint.sure |= population == POPULATION_SOME || !tracked->seen_start ||
                               now - tracked->stint.since >= DOUBT_SECONDS;
        return;
    }
    tracked->empty_since = being_removed ? -G_MAXDOUBLE : known_or(tracked->empty_since, now);
    bool running = now - tracked->empty_since < tracked->manager->empty_seconds;
    if (!running && tracked->running && tracked->tracker->keeps_records && !being_removed)
        tracked_read_last(tracked);
    start_missed_run(tracked, being_removed, now);
    set_running(tracked, running);
}

void tracked_glance(struct tracked_job *tracked)
{
    cgroup_readers_prepare(&tracked->tracker->readers, &tracked->tracker->mounts);
    double cpus = tracked->cpuset_size;
    read_thoroughly(tracked);
    /* The folder may be half gone by now. */
    tracked->cpuset_size = known_or(tracked->cpuset_size, cpus);
    set_cpus(tracked);
    check_life(tracked, false);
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
    /* The scheduler can take back an array id that a job inherited from its submitter. */
    if (!tracked->description.is.array_id) {
        g_clear_pointer(&job->is.array_id, g_free);
        job->is.array_index = UNKNOWN;
    }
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

static struct tracked_job *tracked_new(struct tracker *tracker, const struct job_folder *folder)
{
    const char *path = folder->path;
    struct tracked_job *tracked = g_new0(struct tracked_job, 1);
    tracked->tracker = tracker;
    tracked->serial = ++tracker->serials;
    tracked->folder_rank = G_MAXINT;
    tracked->seen_start = folder->just_made;
    tracked->quiet_since = clock_steady();
    tracked->explained_cpu = tracker->scanned ? 0 : UNKNOWN;
    tracked->first_since = tracked->unexplained_since = UNKNOWN;
    tracked->empty_since = tracked->cpuset_size = UNKNOWN;
    tracked->found_after_reading = tracker->gpu_readings;
    set_unknown(tracked->counted, JOB_METRIC_COUNT);
    job_description_init(&tracked->description);
    tracked->manager = manager_of_job(path, &tracked->description.is);
    tracked->steps_only = tracked->manager->lasting_folders != NULL;
    job_init(&tracked->job, tracked->manager->name);
    job_identity_merge(&tracked->job.is, &tracked->description.is, true);
    tracked->job.cgroup = g_strdup(path);
    tracked->cgroup =
        (struct cgroup){ tracker->site->root, &tracker->mounts, tracked->job.cgroup, 0 };
    cgroup_reader_init(&tracked->reader, &tracker->readers);
    describer_attach(tracked);
    asker_attach(tracked);
    lookout_attach(tracked);
    g_hash_table_insert(tracker->by_path, tracked->job.cgroup, tracked);
    return tracked;
}

static void tracked_free(void *data)
{
    struct tracked_job *tracked = data;
    event_free(tracked->describe_timer);
    lookout_detach(tracked);
    cgroup_reader_clear(&tracked->reader);
    job_description_clear(&tracked->description);
    g_free(tracked->witness.folder);
    job_clear(&tracked->job);
    g_free(tracked);
}

/* Inode numbers are not used again in a cgroup tree, but they are where a node is replayed. */
static uint64_t birth_of(const struct tracked_job *tracked, enum controller tree)
{
    const struct cgroup *cgroup = &tracked->cgroup;
    g_autofree char *path = g_strconcat("./", cgroup->mounts->point[tree], "/", cgroup->path, NULL);
    struct statx status;
    if (cgroup->root->live || statx(cgroup->root->fd, path, 0, STATX_BTIME, &status) != 0 ||
        !(status.stx_mask & STATX_BTIME))
        return 0;
    return (uint64_t)status.stx_btime.tv_sec << 32 | status.stx_btime.tv_nsec;
}

/* The number comes from the same tree whichever appeared first. */
static void number_folder(struct tracked_job *tracked, const struct job_folder *folder)
{
    enum controller tree = __builtin_ctz(folder->controllers);
    enum controller best =
        tracked->cgroup.mounts->point[CONTROLLER_MEMORY] ? CONTROLLER_MEMORY : CONTROLLER_UNIFIED;
    int rank = folder->controllers & 1U << best ? -1 : (int)tree;
    if (rank > tracked->folder_rank)
        return;
    if (rank == tracked->folder_rank) /* made anew, beside a folder that was left in another tree */
        set_unknown(tracked->counted, JOB_CGROUP_METRIC_COUNT);
    tracked->folder_rank = rank;
    tracked->folder_number = folder->inode ^ birth_of(tracked, tree);
    tracked->folder_number_is_final = rank < 0;
}

static void look_for_lasting_folder(struct tracked_job *tracked, enum controller tree)
{
    const struct cgroup *cgroup = &tracked->cgroup;
    for (const char *const *name = tracked->manager->lasting_folders; tracked->steps_only && *name;
         name++)
        tracked->steps_only = !root_exists(cgroup->root, "%s/%s/%s", cgroup->mounts->point[tree],
                                           cgroup->path, *name);
}

static void *on_appeared(const struct job_folder *folder, void *data)
{
    struct tracker *tracker = data;
    struct tracked_job *tracked = g_hash_table_lookup(tracker->by_path, folder->path);
    if (!tracked && g_hash_table_size(tracker->by_path) >= JOB_LIMIT) {
        log_once("job-limit",
                 "this node has more than the limit of %d jobs; the rest are not measured",
                 JOB_LIMIT);
        return NULL;
    }
    tracked = tracked ?: tracked_new(tracker, folder);
    tracked->cgroup.controllers |= folder->controllers;
    number_folder(tracked, folder);
    look_for_lasting_folder(tracked, __builtin_ctz(folder->controllers));
    /* The first scan has the other trees still to come. */
    if (!tracker->scanned)
        return tracked;
    if (tracked->running || tracker->keeps_records)
        read_thoroughly(tracked);
    tracked->empty_since = UNKNOWN;
    tracked_check_life(tracked);
    describer_start(tracked);
    lookout_alert(tracked);
    return tracked;
}

/* Where a node is replayed, a file that has been removed can still be read while it is open. */
static void read_and_close(struct tracked_job *tracked)
{
    if (tracked->tracker->keeps_records && cgroup_reader_is_open(&tracked->reader))
        tracked_read_last(tracked);
    cgroup_reader_close(&tracked->reader);
}

static void on_changed(void *job, enum folder_change change, const char *name,
                       void *data G_GNUC_UNUSED)
{
    struct tracked_job *tracked = job;
    bool of_child = change == FOLDER_CHILD_MADE || change == FOLDER_CHILD_REMOVED;
    if (of_child && tracked->steps_only)
        tracked->steps_only = !g_strv_contains(tracked->manager->lasting_folders, name);
    if (change == FOLDER_FILES_REPLACED)
        read_and_close(tracked);
    else if (change == FOLDER_CHILD_MADE)
        describer_start(tracked);
    else if (tracked->running || tracked->tracker->keeps_records)
        tracked_read_last(tracked);
    if (change == FOLDER_PROCESSES_CHANGED && !tracked->description.has_variables)
        describer_start(tracked);
    lookout_alert(tracked);
}

static void on_vanished(void *job, unsigned controllers, void *data)
{
    struct tracked_job *tracked = job;
    struct tracker *tracker = data;
    read_and_close(tracked);
    tracked->cgroup.controllers &= ~controllers;
    if (tracked->cgroup.controllers) {
        if (tracked->running)
            check_life(tracked, true);
        return;
    }
    start_missed_run(tracked, true, clock_steady());
    set_running(tracked, false);
    g_hash_table_remove(tracker->by_path, tracked->job.cgroup);
}

void tracker_start(struct tracker *tracker)
{
    static const struct finder_hooks hooks = { on_appeared, on_changed, on_vanished };
    root *node = tracker->site->root;
    tracker->keeps_records = tracker->options->listen && uplink_is_set(&tracker->options->uplink);
    tracker->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tracked_free);
    tracker->users = users_new(tracker->workers, node, on_user_found, tracker);
    tracker->finder =
        finder_new(tracker->base, node, &tracker->mounts, tracker->keeps_records, &hooks, tracker);
    cgroup_readers_init(&tracker->readers, node);
    cgroup_readers_check_swap(&tracker->readers);
    asker_init(tracker);
    finder_scan(tracker->finder);
    summary_warn_of_missing_parents(tracker);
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
    if (periodic)
        cgroup_readers_check_swap(&tracker->readers);
    cgroup_pass_begin();
    TRACKER_FOREACH (tracker, tracked) {
        if (tracked->running && periodic) {
            read_thoroughly(tracked);
            take_rate(tracked, tracked->read_at);
            name_owner(tracked);
        } else if (tracked->running) {
            read_counters(tracked, false);
        }
        if (periodic)
            tracked_check_life(tracked);
    }
    cgroup_pass_end();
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
