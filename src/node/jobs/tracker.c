#include "node/jobs/tracker.h"

#include <fcntl.h>
#include <string.h>

#include "node/jobs/identify.h"
#include "node/jobs/lifecycle.h"
#include "node/jobs/scheduler_query.h"
#include "node/summary.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"

/* A serial's low bits count the cgroups, and its high bits count the runs in one cgroup. */
#define SERIAL_OF_NEXT_RUN (UINT64_C(1) << 40)

static void name_owner(struct tracked_job *tracked)
{
    struct job_identity *identity = &tracked->job.identity;
    const char *user = tracked->description.identity.user;
    g_autofree char *number = NULL;
    if (known(identity->uid)) {
        number = g_strdup_printf("%.0f", identity->uid);
        user = users_name(tracked->tracker->users, (unsigned)identity->uid) ?: user ?: number;
    }
    if (g_strcmp0(user, identity->user) == 0)
        return;
    g_free(identity->user);
    identity->user = g_strdup(user);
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
    if (!tracked->description.identity.array_id) {
        g_clear_pointer(&job->identity.array_id, g_free);
        job->identity.array_index = UNKNOWN;
    }
    job_identity_merge(&job->identity, &tracked->description.identity, true);
    if (tracker->options->cluster) {
        g_free(job->identity.cluster);
        job->identity.cluster = description_text(tracker->options->cluster);
    }
    job->memory_requested = tracked->description.memory;
    name_owner(tracked);
    lifecycle_set_cpus(tracked);
    job_changed(job);
    tracker->changed = true;
}

static void on_user_found(void *data)
{
    struct tracker *tracker = data;
    TRACKER_FOREACH (tracker, tracked)
        name_owner(tracked);
}

/* Initialises the fields that belong to one run in the cgroup. Takes ownership of path. */
static void begin_run(struct tracked_job *tracked, char *path)
{
    tracked->quiet_since = clock_steady();
    tracked->unexplained_since = tracked->cpuset_size = UNKNOWN;
    set_unknown(tracked->counted, JOB_METRIC_COUNT);
    job_description_init(&tracked->description);
    tracked->scheduler =
        scheduler_of_job(tracked->tracker->site, path, &tracked->description.identity);
    job_init(&tracked->job, tracked->scheduler->name);
    job_identity_merge(&tracked->job.identity, &tracked->description.identity, true);
    tracked->job.cgroup = path;
    scheduler_query_attach(tracked);
}

static struct tracked_job *tracked_new(struct tracker *tracker, const struct job_cgroup *folder)
{
    struct tracked_job *tracked = g_new0(struct tracked_job, 1);
    tracked->tracker = tracker;
    tracked->serial = ++tracker->serials;
    tracked->folder_rank = G_MAXINT;
    tracked->seen_start = folder->just_made;
    tracked->explained_cpu = tracker->scanned ? 0 : UNKNOWN;
    tracked->empty_since = UNKNOWN;
    tracked->found_after_reading = tracker->gpu_readings;
    begin_run(tracked, g_strdup(folder->path));
    tracked->steps_only = tracked->scheduler->lasting_cgroups != NULL;
    tracked->cgroup =
        (struct cgroup){ tracker->site->root, &tracker->mounts, tracked->job.cgroup, 0 };
    cgroup_reader_init(&tracked->reader, &tracker->readers);
    identify_attach(tracked);
    short_job_attach(tracked);
    g_hash_table_insert(tracker->by_path, tracked->job.cgroup, tracked);
    return tracked;
}

void tracked_renew(struct tracked_job *tracked)
{
    cgroup_reader_begin_run(&tracked->reader, &tracked->cgroup, tracked->counted);
    char *path = g_steal_pointer(&tracked->job.cgroup);
    job_clear(&tracked->job);
    job_description_clear(&tracked->description);
    begin_run(tracked, path);
    /* A description that a worker is still reading has the old serial, and will be ignored. */
    tracked->serial += SERIAL_OF_NEXT_RUN;
    tracked->describing = tracked->warned_of_gpu = false;
    tracked->describe_attempts = tracked->settled_descriptions = 0;
    tracked->reads_paid_at = 0;
    tracked->seen_start = true;
    tracked->explained_cpu = EXIT_CPU_SECONDS;
}

static void tracked_free(void *data)
{
    struct tracked_job *tracked = data;
    event_free(tracked->describe_timer);
    short_job_detach(tracked);
    cgroup_reader_clear(&tracked->reader);
    job_description_clear(&tracked->description);
    g_free(tracked->last_populated.folder);
    job_clear(&tracked->job);
    g_free(tracked);
}

/* A real cgroup tree never reuses inode numbers, but the file system of a replayed node does. There
 * the directory's birth time tells cgroups apart. */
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

/* Takes folder_number from the same preferred tree, in whatever order the trees appear. */
static void number_folder(struct tracked_job *tracked, const struct job_cgroup *folder)
{
    enum controller tree = __builtin_ctz(folder->controllers);
    enum controller best =
        tracked->cgroup.mounts->point[CONTROLLER_MEMORY] ? CONTROLLER_MEMORY : CONTROLLER_UNIFIED;
    int rank = folder->controllers & 1U << best ? -1 : (int)tree;
    if (rank > tracked->folder_rank)
        return;
    if (rank == tracked->folder_rank) /* recreated, while the old cgroup remains in another tree */
        set_unknown(tracked->counted, JOB_CGROUP_METRIC_COUNT);
    tracked->folder_rank = rank;
    tracked->cgroup_number = folder->inode ^ birth_of(tracked, tree);
    tracked->cgroup_number_is_final = rank < 0;
}

static void look_for_lasting_folder(struct tracked_job *tracked, enum controller tree)
{
    const struct cgroup *cgroup = &tracked->cgroup;
    for (const char *const *name = tracked->scheduler->lasting_cgroups;
         tracked->steps_only && *name; name++)
        tracked->steps_only = !root_exists(cgroup->root, "%s/%s/%s", cgroup->mounts->point[tree],
                                           cgroup->path, *name);
}

static void *on_appeared(const struct job_cgroup *folder, void *data)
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
    /* During the first scan, wait until the other trees have been scanned too. */
    if (!tracker->scanned)
        return tracked;
    lifecycle_cgroup_appeared(tracked);
    identify_start(tracked);
    short_job_alert(tracked);
    return tracked;
}

/* Where a node is replayed, a file that has been removed can still be read while it is open. */
static void read_and_close(struct tracked_job *tracked)
{
    if (tracked->tracker->keeps_records && cgroup_reader_is_open(&tracked->reader))
        tracked_read_last(tracked);
    cgroup_reader_close(&tracked->reader);
}

static void on_changed(void *job, enum cgroup_change change, const char *name,
                       void *data G_GNUC_UNUSED)
{
    struct tracked_job *tracked = job;
    bool of_child = change == CGROUP_CHILD_MADE || change == CGROUP_CHILD_REMOVED;
    if (of_child && tracked->steps_only)
        tracked->steps_only = !g_strv_contains(tracked->scheduler->lasting_cgroups, name);
    if (change == CGROUP_FILES_REPLACED)
        read_and_close(tracked);
    else if (change == CGROUP_CHILD_MADE)
        identify_start(tracked);
    else if (tracked->running || tracked->tracker->keeps_records)
        tracked_read_last(tracked);
    if (change == CGROUP_PROCESSES_CHANGED && !tracked->description.has_variables)
        identify_start(tracked);
    short_job_alert(tracked);
}

static void on_vanished(void *job, unsigned controllers, void *data)
{
    struct tracked_job *tracked = job;
    struct tracker *tracker = data;
    read_and_close(tracked);
    tracked->cgroup.controllers &= ~controllers;
    lifecycle_cgroup_vanished(tracked);
    if (!tracked->cgroup.controllers)
        g_hash_table_remove(tracker->by_path, tracked->job.cgroup);
}

/* On v1 Slurm can fail to remove an ended job's cgroup from one tree, such as the freezer's. */
static bool is_left_over(const struct tracked_job *tracked)
{
    unsigned counting = 1 << CONTROLLER_CPUACCT | 1 << CONTROLLER_MEMORY | 1 << CONTROLLER_UNIFIED;
    return !(tracked->cgroup.controllers & counting);
}

void tracker_start(struct tracker *tracker)
{
    static const struct finder_hooks hooks = { on_appeared, on_changed, on_vanished };
    root *node = tracker->site->root;
    tracker->by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, tracked_free);
    tracker->users = users_new(tracker->workers, node, on_user_found, tracker);
    tracker->finder = finder_new(tracker->base, tracker->site, &tracker->mounts,
                                 tracker->keeps_records, &hooks, tracker);
    cgroup_readers_init(&tracker->readers, node);
    cgroup_readers_check_swap(&tracker->readers);
    scheduler_query_init(tracker);
    finder_scan(tracker->finder);
    summary_warn_of_missing_parents(tracker);
    tracker->scanned = tracker->changed = true;
    cgroup_readers_prepare(&tracker->readers, &tracker->mounts);
    TRACKER_FOREACH (tracker, tracked) {
        if (is_left_over(tracked))
            tracked->empty_since = -G_MAXDOUBLE;
        lifecycle_check(tracked);
    }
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
        if (tracked->running && periodic)
            name_owner(tracked);
        lifecycle_read(tracked, periodic);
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
