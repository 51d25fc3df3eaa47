#include "node/jobs/scheduler_query.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>

#include "node/jobs/gpu_doubts.h"
#include "node/jobs/state.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/text.h"

#define ASKS_PER_JOB 3
#define LONGEST_PAUSE_SECONDS 10
/* Spreads the nodes of one job so that the controller gets at most 100 requests a second. */
#define SECONDS_PER_NODE 0.01
#define LONGEST_SPREAD_SECONDS 120

struct inquiry {
    struct tracker *tracker;
    struct site *site;
    const struct scheduler *scheduler;
    GPtrArray *questions;
    GArray *serials; /* of each question's job, since a requeue can reuse its cgroup meanwhile */
    GError *error;
};

static bool needs_answer(const struct tracked_job *tracked)
{
    const struct job *job = &tracked->job;
    bool allowed = tracked->scheduler->ask && !tracked->tracker->options->no_scheduler_commands;
    return allowed && tracked->asks < ASKS_PER_JOB && tracked->running && job->described &&
           job->identity.id &&
           (!known(job->identity.uid) || !tracked->description.has_variables ||
            !known(job->values[JOB_CPUS]) || gpus_are_in_doubt(tracked));
}

static double pause_of(const struct tracker *tracker)
{
    return fmin(tracker->options->interval, LONGEST_PAUSE_SECONDS);
}

static void plan(struct tracker *tracker, double at)
{
    at = fmax(at, tracker->asked_at + pause_of(tracker));
    if (tracker->asking || (evtimer_pending(tracker->ask_timer, NULL) && tracker->ask_due <= at))
        return;
    tracker->ask_due = at;
    loop_arm(tracker->ask_timer, at - clock_steady());
}

void scheduler_query_consider(struct tracked_job *tracked)
{
    if (!needs_answer(tracked))
        return;
    double pause = pause_of(tracked->tracker);
    double spread =
        fmin(known_or(tracked->job.identity.nodes, 1) * SECONDS_PER_NODE, LONGEST_SPREAD_SECONDS);
    if (!known(tracked->ask_at))
        tracked->ask_at = clock_steady() + pause / 2 + g_random_double() * (pause + spread);
    plan(tracked->tracker, tracked->ask_at);
}

/* True also in a container whose root is the host's "/", which has a real procfs. */
static bool is_this_machine(const root *node)
{
    g_autofree char *proc = g_build_filename(node->path, "proc", NULL);
    struct statfs status;
    return node->live || (statfs(proc, &status) == 0 && status.f_type == PROC_SUPER_MAGIC);
}

static bool has_own_command(const root *node, const char *command)
{
    g_autofree char *found = g_find_program_in_path(command);
    char program[PATH_MAX], folder[PATH_MAX];
    if (!found || !realpath(found, program) || !realpath(node->path, folder))
        return false;
    const char *below = text_after(program, folder);
    return below && *below == '/';
}

/* Runs the command once. It may shorten questions to those that this run answered. */
static GString *fetch(const struct site *site, const struct scheduler *scheduler,
                      GPtrArray *questions, GError **error)
{
    const root *node = site->root;
    GString *saved =
        node->live ? NULL : root_read_bytes(node, ANSWER_CAPTURE_FILE, scheduler->name);
    if (saved)
        return saved;
    /* This machine's scheduler would answer for other jobs that have the same ids. */
    if (!is_this_machine(node) && !has_own_command(node, scheduler->command))
        return g_string_new(NULL);
    return scheduler->ask(site, questions, error);
}

GString *scheduler_query_fetch(const struct site *site, const struct scheduler *scheduler,
                               const GPtrArray *questions, GError **error)
{
    g_autoptr(GString) whole = g_string_new(NULL);
    for (unsigned served = 0; served < questions->len;) {
        g_autoptr(GPtrArray) turn = g_ptr_array_new();
        for (unsigned i = served; i < questions->len; i++)
            g_ptr_array_add(turn, questions->pdata[i]);
        g_autoptr(GString) answer = fetch(site, scheduler, turn, error);
        if (!answer)
            return NULL;
        g_string_append_len(whole, answer->str, (gssize)answer->len);
        served += turn->len;
    }
    return g_steal_pointer(&whole);
}

static void inquiry_run(void *data)
{
    struct inquiry *inquiry = data;
    const struct scheduler *scheduler = inquiry->scheduler;
    g_autoptr(GString) answer =
        fetch(inquiry->site, scheduler, inquiry->questions, &inquiry->error);
    if (answer && answer->len)
        scheduler->read_answer(inquiry->site, answer->str, inquiry->questions, &inquiry->error);
}

static void take_answer(const struct inquiry *inquiry, unsigned index)
{
    const struct job_question *question = inquiry->questions->pdata[index];
    struct tracked_job *tracked = g_hash_table_lookup(inquiry->tracker->by_path, question->path);
    if (!tracked || tracked->asks == ASKS_PER_JOB ||
        tracked->serial != g_array_index(inquiry->serials, uint64_t, index))
        return;
    tracked->asks++;
    if (inquiry->error && !error_is(inquiry->error, ERROR_NOT_FOUND)) {
        double wait = ldexp(pause_of(inquiry->tracker), 2 * (int)tracked->asks);
        tracked->ask_at = clock_steady() + wait * (1 + g_random_double());
        return;
    }
    tracked->asks = ASKS_PER_JOB;
    tracked_describe(tracked, &question->answer);
}

static void inquiry_done(void *data)
{
    struct inquiry *inquiry = data;
    struct tracker *tracker = inquiry->tracker;
    const struct scheduler *scheduler = inquiry->scheduler;
    tracker->asking = false;
    tracker->asked_at = clock_steady();
    if (inquiry->error)
        log_once(scheduler->command, "some %s jobs lack details that only %s can give: %s%s",
                 scheduler->title, scheduler->command, inquiry->error->message,
                 error_is(inquiry->error, ERROR_NOT_FOUND) ? "; put it on PATH" : "");
    else
        log_recovered(scheduler->command);
    for (unsigned i = 0; i < inquiry->questions->len; i++)
        take_answer(inquiry, i);
    TRACKER_FOREACH (tracker, tracked)
        scheduler_query_consider(tracked);
}

static void inquiry_free(void *data)
{
    struct inquiry *inquiry = data;
    site_unref(inquiry->site);
    g_ptr_array_unref(inquiry->questions);
    g_array_unref(inquiry->serials);
    g_clear_error(&inquiry->error);
    g_free(inquiry);
}

static void add_question(struct inquiry *inquiry, const struct tracked_job *tracked)
{
    job_questions_add(inquiry->questions, tracked->job.identity.id, tracked->job.cgroup);
    g_array_append_val(inquiry->serials, tracked->serial);
}

/* Queries for the job that is due, together with the other waiting jobs of its scheduler. */
static void ask(struct tracker *tracker, const struct tracked_job *due)
{
    static const struct task_type type = { inquiry_run, inquiry_done, inquiry_free };
    struct inquiry *inquiry = g_new(struct inquiry, 1);
    *inquiry = (struct inquiry){ tracker,
                                 site_ref(tracker->site),
                                 due->scheduler,
                                 job_questions_new(),
                                 g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                                 NULL };
    add_question(inquiry, due);
    TRACKER_FOREACH (tracker, tracked)
        if (tracked != due && tracked->scheduler == due->scheduler && needs_answer(tracked) &&
            (tracked->asks <= due->asks || tracked->ask_at <= clock_steady()))
            add_question(inquiry, tracked);
    tracker->asking = true;
    evtimer_del(tracker->ask_timer);
    workers_submit(tracker->workers, &type, inquiry);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct tracker *tracker = data;
    TRACKER_FOREACH (tracker, tracked) {
        if (needs_answer(tracked) && tracked->ask_at <= clock_steady()) {
            ask(tracker, tracked);
            return;
        }
        scheduler_query_consider(tracked);
    }
}

bool scheduler_query_hurry(struct tracker *tracker)
{
    TRACKER_FOREACH (tracker, tracked)
        if (!tracker->asking && tracked->asks == 0 && needs_answer(tracked))
            ask(tracker, tracked);
    return tracker->asking;
}

void scheduler_query_init(struct tracker *tracker)
{
    tracker->ask_timer = evtimer_new(tracker->base, on_timer, tracker);
    tracker->asked_at = -G_MAXDOUBLE;
}
