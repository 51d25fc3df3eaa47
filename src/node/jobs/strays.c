/* A job's environment variables alone prove nothing: a shell under salloc has them, and anybody can
 * set them. So a user's process counts only with evidence that root controls: either its parent is
 * the scheduler's daemon, or its cgroup is named after the job. */
#include "node/jobs/strays.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "node/jobs/process.h"
#include "node/jobs/state.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/proc_stat.h"
#include "util/text.h"

/* Searches are this many intervals apart, or further if they would exceed CPU_BUDGET of one CPU. */
#define INTERVALS_PER_LOOK 30
#define CPU_BUDGET 0.0005
#define PATIENCE_SECONDS 5
/* A younger process may be on its way into its cgroup, or be in one that we have yet to see. */
#define YOUNGEST_SECONDS 2
/* Reading a process's environment is costly, so a search does it for at most this many suspects. */
#define SUSPECT_LIMIT 256
#define ID_LIMIT 64
#define PATH_LIMIT 300

struct look {
    strays *owner; /* the worker must not use it */
    root *root;
    struct cgroup_mounts mounts;
    GHashTable *job_paths;
    double latest_start; /* in ticks since boot */
    unsigned suspects;
    GArray *found;
    double cpu_seconds;
};

struct process {
    int pid;
    double parent, uid;
    char name[16];
};

static void clear_stray(void *stray)
{
    g_free(((struct stray *)stray)->message);
}

static GArray *stray_list_new(void)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct stray));
    g_array_set_clear_func(list, clear_stray);
    return list;
}

static bool has_kind(const GArray *list, const struct scheduler *scheduler, bool own_cgroup)
{
    for (unsigned i = 0; i < list->len; i++) {
        const struct stray *stray = &g_array_index(list, struct stray, i);
        if (stray->scheduler == scheduler && stray->own_cgroup == own_cgroup)
            return true;
    }
    return false;
}

/* Its uid is unknown if there is no such process. */
static struct process read_process(const root *node, double pid)
{
    struct process process = { .pid = pid <= G_MAXINT ? (int)pid : 0 };
    g_autofree char *status = root_read(node, "proc/%d/status", process.pid);
    process.parent = parse_keyed_count(status, "PPid");
    process.uid = parse_keyed_count(status, "Uid");
    g_strlcpy(process.name, text_after(status ?: "", "Name:\t") ?: "", sizeof process.name);
    process.name[strcspn(process.name, "\n")] = '\0';
    return process;
}

static bool is_in_job(const struct look *look, const GPtrArray *paths)
{
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *above = g_strdup(paths->pdata[i]);
        for (char *end = strchr(above, '\0'); end; end = strrchr(above, '/')) {
            *end = '\0';
            if (g_hash_table_contains(look->job_paths, above))
                return true;
        }
    }
    return false;
}

/* Sessions and instances of a service, such as sshd@, have numbers of their own in their names. */
static bool could_name_job(const char *path)
{
    return strpbrk(path, "0123456789") && !strchr(path, '@') && !strstr(path, "user.slice");
}

/* Where the path first holds the id as a word of its own, or NULL. Only an id's leading number is
 * matched, because schedulers write the rest in many ways. */
static const char *find_id(const char *path, const char *id)
{
    g_autofree char *word = g_strndup(id, strspn(id, "0123456789") ?: strlen(id));
    for (const char *at = path; *word && (at = strstr(at, word)); at++)
        if ((at == path || !g_ascii_isalnum(at[-1])) && !g_ascii_isalnum(at[strlen(word)]))
            return at;
    return NULL;
}

/* The parent of the cgroup that is named after the job, as a new string; or NULL. */
static char *parent_of_own_cgroup(const char *path, const char *id)
{
    const char *at = id && could_name_job(path) ? find_id(path, id) : NULL;
    const char *slash = at ? memrchr(path, '/', at - path) : NULL;
    return at ? g_strndup(path, slash ? slash - path : 0) : NULL;
}

static void add_stray(struct look *look, const struct scheduler *scheduler, const char *id,
                      const char *path, const char *parent)
{
    if (has_kind(look->found, scheduler, parent != NULL))
        return;
    g_autofree char *job = text_clean(id ?: "", ID_LIMIT);
    g_autofree char *cgroup = text_clean(path, PATH_LIMIT);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s: %s%s is not measured: it runs in the cgroup /%s, ", scheduler->title,
                    *job ? "job " : "a job", job, cgroup);
    if (parent && *parent)
        g_string_append_printf(text,
                               "in a layout that jobgauge does not know; --jobs-under %s measures "
                               "such jobs",
                               parent);
    else
        g_string_append_printf(text,
                               "which is not a job cgroup; %s, or name the parent of the jobs' "
                               "cgroups with --jobs-under",
                               scheduler->setup_advice);
    const struct stray stray = { scheduler, parent != NULL, g_string_free(text, FALSE) };
    g_array_append_val(look->found, stray);
}

static void judge(struct look *look, const struct scheduler *scheduler, char **variables,
                  const GPtrArray *paths, bool launched)
{
    const char *id =
        scheduler->job_variable ? g_environ_getenv(variables, scheduler->job_variable) : NULL;
    const char *longest = "";
    for (unsigned i = 0; i < paths->len; i++) {
        g_autofree char *parent = parent_of_own_cgroup(paths->pdata[i], id);
        if (parent) {
            add_stray(look, scheduler, id, paths->pdata[i], parent);
            return;
        }
        if (strlen(paths->pdata[i]) > strlen(longest))
            longest = paths->pdata[i];
    }
    if (launched && *variables)
        add_stray(look, scheduler, id, longest, NULL);
}

static void examine(struct look *look, const struct process *process)
{
    g_autofree char *cgroups = root_read(look->root, "proc/%d/cgroup", process->pid);
    g_autoptr(GPtrArray) paths = cgroup_mounts_paths_of(&look->mounts, cgroups ?: "");
    if (paths->len == 0 || is_in_job(look, paths))
        return;
    g_autofree char *stat = root_read(look->root, "proc/%d/stat", process->pid);
    if (!(proc_stat_field(stat, PROC_START_TICKS) <= look->latest_start))
        return;
    bool numbered = false;
    for (unsigned i = 0; i < paths->len; i++)
        numbered |= could_name_job(paths->pdata[i]);
    numbered = numbered && look->suspects++ < SUSPECT_LIMIT;
    const struct process parent = read_process(look->root, process->parent);
    for (const struct scheduler *const *each = schedulers; *each; each++) {
        const struct scheduler *scheduler = *each;
        bool launched = parent.uid == 0 && scheduler->launches &&
                        scheduler->launches(parent.name, process->name);
        if (!launched && !(numbered && scheduler->job_variable))
            continue;
        g_auto(GStrv) variables = process_variables(look->root, process->pid, scheduler->variables);
        judge(look, scheduler, variables, paths, launched);
    }
}

static double thread_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void look_run(void *data)
{
    struct look *look = data;
    double before = thread_cpu_seconds();
    g_autoptr(GPtrArray) names = root_list(look->root, ROOT_FOLDERS, "proc");
    for (unsigned i = 0; names && i < names->len; i++) {
        const struct process process = read_process(look->root, parse_count(names->pdata[i]));
        /* Prologs and the schedulers' own processes are root's. */
        if (process.uid > 0)
            examine(look, &process);
    }
    look->cpu_seconds = thread_cpu_seconds() - before;
}

static void look_done(void *data)
{
    const struct look *look = data;
    strays *self = look->owner;
    self->looking = false;
    self->next_look = clock_steady() + fmax(INTERVALS_PER_LOOK * self->tracker->options->interval,
                                            look->cpu_seconds / CPU_BUDGET);
    for (unsigned i = 0; i < look->found->len; i++) {
        struct stray stray = g_array_index(look->found, struct stray, i);
        if (has_kind(self->found, stray.scheduler, stray.own_cgroup))
            continue;
        stray.message = g_strdup(stray.message);
        g_array_append_val(self->found, stray);
        if (self->warns)
            log_warning("%s", stray.message);
    }
}

static void look_free(void *data)
{
    struct look *look = data;
    root_unref(look->root);
    g_hash_table_unref(look->job_paths);
    g_array_unref(look->found);
    g_free(look);
}

void strays_look(strays *self)
{
    static const struct task_type type = { look_run, look_done, look_free };
    const struct tracker *tracker = self->tracker;
    /* Jobs past the limit are not followed either, and have a warning of their own. */
    if (self->looking || clock_steady() < self->next_look || finder_refused(tracker->finder))
        return;
    double latest_start = (clock_steady() - YOUNGEST_SECONDS) * (double)sysconf(_SC_CLK_TCK);
    struct look *look = g_new(struct look, 1);
    *look =
        (struct look){ .owner = self,
                       .root = root_ref(tracker->site->root),
                       .mounts = tracker->mounts,
                       .job_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                       .latest_start = tracker->site->root->live ? latest_start : INFINITY,
                       .found = stray_list_new() };
    TRACKER_FOREACH (tracker, tracked)
        g_hash_table_add(look->job_paths, g_strdup(tracked->job.cgroup));
    self->looking = true;
    workers_submit(tracker->workers, &type, look);
}

static void wake(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                 void *data G_GNUC_UNUSED)
{
}

void strays_look_now(strays *self)
{
    struct event *deadline = evtimer_new(self->tracker->base, wake, NULL);
    loop_arm(deadline, PATIENCE_SECONDS);
    strays_look(self);
    while (self->looking && evtimer_pending(deadline, NULL))
        event_base_loop(self->tracker->base, EVLOOP_ONCE);
    event_free(deadline);
}

strays strays_new(const struct tracker *tracker, bool warns)
{
    return (strays){ .tracker = tracker, .warns = warns, .found = stray_list_new() };
}

void strays_clear(strays *self)
{
    g_array_unref(self->found);
}
