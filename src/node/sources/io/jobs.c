#include "node/sources/io/jobs.h"

#include "node/sources/io/processes.h"
#include "util/clock.h"
#include "util/number.h"

/* Each sample reads a third of the jobs, so that the cost is even. */
#define READ_EVERY_SAMPLES 3
/* A process takes about 20 microseconds to read, so this pause holds any job to 0.4% of a core. The
 * kernel goes on counting meanwhile. */
#define PAUSE_SECONDS_PER_PROCESS 0.005

G_STATIC_ASSERT(JOB_IO_READ + IO_WRITTEN == JOB_IO_WRITTEN);

struct account {
    struct process_io io;
    double booked[IO_DIRECTIONS]; /* io.bytes as last counted; unknown until a baseline is read */
    double next_read;             /* steady time */
    struct task *task;            /* the running task, which owns io meanwhile */
};

struct task {
    struct job_io *owner;
    struct tracked_job *job; /* may have ended: it is valid only if its account names this task */

    root *node;
    struct cgroup_mounts mounts;
    char *path;
    unsigned controllers;
    struct process_io io;
};

static void account_free(void *data)
{
    process_io_clear(&((struct account *)data)->io);
    g_free(data);
}

void job_io_init(struct job_io *self, struct tracker *tracker, bool *changed)
{
    *self = (struct job_io){ .tracker = tracker,
                             .changed = changed,
                             .accounts = g_hash_table_new_full(NULL, NULL, NULL, account_free) };
}

void job_io_clear(struct job_io *self)
{
    g_hash_table_unref(self->accounts);
}

static void task_run(void *data)
{
    struct task *task = data;
    const struct cgroup cgroup = { task->node, &task->mounts, task->path, task->controllers };
    process_io_read(&task->io, &cgroup);
}

static void task_done(void *data)
{
    struct task *task = data;
    struct account *account = g_hash_table_lookup(task->owner->accounts, task->job);
    task->owner->reading--;
    if (!account || account->task != task)
        return;
    account->task = NULL;
    account->io = task->io;
    process_io_init(&task->io);
    account->next_read = clock_steady() + account->io.processes->len * PAUSE_SECONDS_PER_PROCESS;
    for (int d = 0; d < IO_DIRECTIONS && known(account->io.bytes[d]); d++) {
        double gain = known_or(account->io.bytes[d] - account->booked[d], 0);
        double *total = &task->job->counted[JOB_IO_READ + d];
        task->job->job.values[JOB_IO_READ + d] = *total = add_known(*total, gain);
        account->booked[d] = account->io.bytes[d];
        *task->owner->changed = true;
    }
}

static void task_free(void *data)
{
    struct task *task = data;
    root_unref(task->node);
    g_free(task->path);
    process_io_clear(&task->io);
    g_free(task);
}

static void submit(struct job_io *self, struct tracked_job *job, struct account *account)
{
    static const struct task_type type = { task_run, task_done, task_free };
    account->task = g_new(struct task, 1);
    *account->task = (struct task){ .owner = self,
                                    .job = job,
                                    .node = root_ref(self->tracker->site->root),
                                    .mounts = self->tracker->mounts,
                                    .path = g_strdup(job->cgroup.path),
                                    .controllers = job->cgroup.controllers,
                                    .io = account->io };
    process_io_init(&account->io);
    self->reading++;
    workers_submit(self->tracker->workers, &type, account->task);
}

static struct account *open_account(struct job_io *self, struct tracked_job *job)
{
    struct account *account = g_new0(struct account, 1);
    process_io_init(&account->io);
    if (self->samples == 0 && !self->tracker->options->once)
        set_unknown(account->booked, IO_DIRECTIONS);
    g_hash_table_insert(self->accounts, job, account);
    return account;
}

static void sample(struct job_io *self, bool all)
{
    double now = clock_steady();
    TRACKER_FOREACH (self->tracker, job) {
        if (!job->running)
            continue;
        struct account *account = g_hash_table_lookup(self->accounts, job);
        if (!account)
            submit(self, job, open_account(self, job));
        else if (!account->task &&
                 (all || ((job->serial + self->samples) % READ_EVERY_SAMPLES == 0 &&
                          now >= account->next_read)))
            submit(self, job, account);
    }
    self->samples++;
}

void job_io_sample(struct job_io *self)
{
    sample(self, false);
}

void job_io_sample_all(struct job_io *self)
{
    sample(self, true);
}

void job_io_forget(struct job_io *self, const struct tracked_job *job)
{
    g_hash_table_remove(self->accounts, job);
}
