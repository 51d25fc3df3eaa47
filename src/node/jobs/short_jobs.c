#include "node/jobs/short_jobs.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "node/jobs/lifecycle.h"
#include "node/jobs/state.h"
#include "util/clock.h"
#include "util/loop.h"
#include "util/number.h"

#ifndef SYS_pidfd_open /* RHEL 8's headers lack it */
#define SYS_pidfd_open 434
#endif

#define FIRST_WAIT_SECONDS 0.02
#define SHORTEST_YOUTH_SECONDS 4
#define EXITS_PER_JOB 8
#define NAMELESS_SECONDS 15
#define NAMELESS_WAIT_SECONDS 0.25
#define NAMELESS_ATTEMPTS 3
/* A job decides how often it starts a step, so the reads that follow have a budget, counted in the
 * cgroups that they walk. The rate takes about 0.3% of a core. On cgroup v1 there is no budget,
 * since only these reads see a step's OOM kills before its cgroup is removed. */
#define BUDGET_CGROUPS_PER_SECOND 100.0
#define BUDGET_BURST_SECONDS 60
#define CGROUPS_PER_READ 2

struct awaited_exit {
    struct tracked_job *tracked;
    int pid;
    struct event *event;
};

static void exit_free(void *data)
{
    struct awaited_exit *awaited = data;
    int fd = event_get_fd(awaited->event);
    event_free(awaited->event);
    close(fd);
    awaited->tracked->tracker->readers.spare_descriptors++;
    g_free(awaited);
}

static void on_process_exit(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct tracked_job *tracked = ((struct awaited_exit *)data)->tracked;
    lifecycle_read_last(tracked);
    tracked->short_job.exits = g_slist_remove(tracked->short_job.exits, data);
    exit_free(data);
    /* While others are still awaited, a burst of exits needs only one search for more. */
    loop_arm(tracked->short_job.timer, tracked->short_job.exits ? FIRST_WAIT_SECONDS : 0);
}

static bool is_awaited(const struct short_job *self, int pid)
{
    for (const GSList *link = self->exits; link; link = link->next)
        if (((const struct awaited_exit *)link->data)->pid == pid)
            return true;
    return false;
}

static void await_exit(struct tracked_job *tracked, int pid)
{
    struct short_job *self = &tracked->short_job;
    int fd = is_awaited(self, pid) ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return;
    /* Old kernels go on listing a zombie, which would wake us without end. */
    if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) != 0) {
        close(fd);
        return;
    }
    struct awaited_exit *awaited = g_new(struct awaited_exit, 1);
    struct event *event = event_new(tracked->tracker->base, fd, EV_READ, on_process_exit, awaited);
    *awaited = (struct awaited_exit){ tracked, pid, event };
    event_add(event, NULL);
    tracked->tracker->readers.spare_descriptors--;
    self->exits = g_slist_prepend(self->exits, awaited);
}

/* Watches for the exit of the first process in the job's own cgroup, whose removal comes without
 * warning. On v1 it does so in the descendants too, since only they count their OOM kills.
 * Returns how many cgroups it walked. */
static unsigned await_exits(struct tracked_job *tracked)
{
    const struct cgroup *cgroup = &tracked->cgroup;
    bool v1 = cgroup_has(cgroup, CONTROLLER_MEMORY);
    enum controller controller = v1 ? CONTROLLER_MEMORY : __builtin_ctz(cgroup->controllers);
    g_autoptr(GPtrArray) subtree = v1 ? cgroup_descendants(cgroup, controller) : NULL;
    for (unsigned i = subtree ? subtree->len : 1;
         i-- > 0 && g_slist_length(tracked->short_job.exits) < EXITS_PER_JOB;) {
        g_autofree char *pids =
            cgroup_read(cgroup, controller, subtree ? subtree->pdata[i] : "", "cgroup.procs");
        double pid = parse_count(pids);
        if (pid > 0 && pid <= G_MAXINT)
            await_exit(tracked, (int)pid);
    }
    return subtree ? subtree->len : 1;
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct tracked_job *tracked = data;
    const struct tracker *tracker = tracked->tracker;
    double now = clock_steady(), *paid_at = &tracked->short_job.paid_at;
    if (*paid_at > now + BUDGET_BURST_SECONDS && !cgroup_has(&tracked->cgroup, CONTROLLER_MEMORY)) {
        loop_arm(tracked->short_job.timer, *paid_at - now - BUDGET_BURST_SECONDS);
        return;
    }
    lifecycle_glance(tracked);
    unsigned walked = CGROUPS_PER_READ + tracked->reader.cgroups_walked;
    if (tracked->running && tracker->site->root->live && tracker->readers.spare_descriptors > 0)
        walked += await_exits(tracked);
    *paid_at = fmax(*paid_at, now) + walked / BUDGET_CGROUPS_PER_SECOND;
    double age = clock_steady() - tracked->short_job.young_since;
    if (tracked->running && !tracked->description.has_variables && age < NAMELESS_SECONDS) {
        /* No event announces a task deep in a step's cgroup, so identify.c must keep retrying
         * fast. */
        tracked->describe_attempts = MIN(tracked->describe_attempts, NAMELESS_ATTEMPTS);
        loop_arm(tracked->short_job.timer, CLAMP(age, FIRST_WAIT_SECONDS, NAMELESS_WAIT_SECONDS));
    } else if (age < fmax(tracker->options->interval / 2, SHORTEST_YOUTH_SECONDS)) {
        loop_arm(tracked->short_job.timer, fmax(age, FIRST_WAIT_SECONDS));
    } else if (!tracked->running) {
        cgroup_reader_close(&tracked->reader);
    }
}

void short_job_attach(struct tracked_job *tracked)
{
    struct tracker *tracker = tracked->tracker;
    if (!tracker->keeps_records)
        return;
    tracked->short_job.timer = evtimer_new(tracker->base, on_timer, tracked);
    tracked->short_job.young_since = -G_MAXDOUBLE;
    loop_arm(tracked->short_job.timer, 0);
}

void short_job_detach(struct tracked_job *tracked)
{
    g_clear_pointer(&tracked->short_job.timer, event_free);
    g_slist_free_full(g_steal_pointer(&tracked->short_job.exits), exit_free);
}

void short_job_alert(struct tracked_job *tracked)
{
    if (!tracked->short_job.timer)
        return;
    tracked->short_job.young_since = clock_steady();
    loop_arm(tracked->short_job.timer, 0);
}
