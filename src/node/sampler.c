#include "node/sampler.h"

#include "node/jobs/job_list.h"
#include "node/jobs/scheduler_query.h"
#include "node/sources/energy/monitor.h"
#include "node/sources/fabric/monitor.h"
#include "node/sources/gpu/jobs.h"
#include "node/sources/gpu/monitor.h"
#include "node/sources/host.h"
#include "node/sources/io/jobs.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/period.h"

/* How long sampler_settle waits for processes, names and the disk while none of them answers. */
#define PATIENCE_SECONDS 5
#define SETTLE_POLL_SECONDS 0.1
#define FINISH_SECONDS 2

struct sampler {
    struct tracker tracker;
    struct job_list job_list;
    struct node node;
    struct gpu_monitor *monitor;
    struct job_gpus *job_gpus;
    bool sizing_disk;
    struct job_io io;
    struct fabric_monitor *fabric; /* these two are NULL in a command that has no use for them */
    struct power_monitor *power;

    struct snapshot snapshot;
    double read_at;
    bool stale; /* the snapshot's sums need recomputing */

    struct period_timer *timer;
    void (*on_tick)(void *);
    void *tick_data;
    void (*on_ended)(struct tracked_job *, void *);
    void *ended_data;
};

struct disk_task {
    sampler *sampler;
    root *root;
    char *path;
    double bytes;
};

static void disk_run(void *data)
{
    struct disk_task *task = data;
    task->bytes = node_disk_bytes(task->root, task->path);
}

static void disk_done(void *data)
{
    struct disk_task *task = data;
    task->sampler->node.disk_bytes = task->bytes;
    task->sampler->sizing_disk = false;
    task->sampler->stale = true;
    if (!known(task->bytes))
        log_once("disk", "cannot read the size of %s; set --disk-path", task->path);
}

static void disk_free(void *data)
{
    struct disk_task *task = data;
    root_unref(task->root);
    g_free(task->path);
    g_free(task);
}

static void size_disk(sampler *self)
{
    static const struct task_type type = { disk_run, disk_done, disk_free };
    struct disk_task *task = g_new(struct disk_task, 1);
    *task = (struct disk_task){ self, root_ref(self->node.root),
                                g_strdup(self->tracker.options->disk_path), UNKNOWN };
    self->sizing_disk = true;
    workers_submit(self->tracker.workers, &type, task);
}

static void refresh(sampler *self)
{
    struct snapshot *snapshot = &self->snapshot;
    if (self->tracker.changed) {
        self->tracker.changed = false;
        self->stale = true;
        job_list_rebuild(&self->job_list, &self->tracker);
        if (job_gpus_map(self->job_gpus))
            gpu_monitor_request(self->monitor);
    }
    if (!self->stale)
        return;
    self->stale = false;
    job_list_add_up(&self->job_list);
    snapshot->values[NODE_JOBS] = snapshot->jobs->len;
    snapshot->values[NODE_JOBS_REFUSED] = finder_refused(self->tracker.finder);
    node_count_resources(&self->node, snapshot);
    snapshot->generation++;
}

static void on_gpu_reading(void *data)
{
    sampler *self = data;
    self->snapshot.gpus = self->tracker.gpus = gpu_monitor_reading(self->monitor);
    self->tracker.gpu_readings++;
    job_gpus_locate(self->job_gpus);
    /* The jobs point into the old reading, which is about to go. */
    self->tracker.changed = true;
    refresh(self);
    if (self->power)
        power_monitor_take_gpus(self->power);
}

static void on_rails_read(void *data)
{
    ((sampler *)data)->stale = true;
}

static void on_job_ended(struct tracked_job *tracked, void *data)
{
    sampler *self = data;
    /* A job that was shorter than an interval may never have been given its GPUs. */
    if (tracked->description.claims->len > 0 && tracked->job.gpus->len == 0)
        job_gpus_map(self->job_gpus);
    if (self->power)
        power_monitor_end(self->power, tracked);
    job_io_forget(&self->io, tracked);
    if (self->on_ended)
        self->on_ended(tracked, self->ended_data);
    job_list_retire(&self->job_list, tracked);
}

static void note_read(sampler *self, bool periodic)
{
    node_read(&self->node, periodic, self->snapshot.values);
    self->read_at = clock_steady();
    self->snapshot.time = clock_wall();
    self->stale = true;
}

static void start_meters(sampler *self)
{
    struct tracker *tracker = &self->tracker;
    const struct meter_options *options = &tracker->options->meter;
    struct snapshot *snapshot = &self->snapshot;
    for (int s = 0; s < ENERGY_SOURCE_COUNT; s++)
        set_unknown(snapshot->energy[s], ENERGY_METRIC_COUNT);
    job_io_init(&self->io, tracker, &self->stale);
    if (options->rails)
        self->fabric = fabric_monitor_new(tracker->base, tracker->workers, tracker->site->root,
                                          options->rails, snapshot->rails, on_rails_read, self);
    /* Ordinary users cannot read RAPL, so only the admin's commands warn of a failing meter. They
     * are the ones that read the fabric too. */
    if (options->node_meter)
        self->power =
            power_monitor_new(tracker, &self->node, snapshot, &self->stale, self->fabric != NULL);
}

static void sample_meters(sampler *self)
{
    if (self->power)
        power_monitor_sample(self->power);
    if (self->fabric)
        fabric_monitor_request(self->fabric);
    /* Last, so that the readings above do not wait behind many jobs' processes. The commands that
     * have no use for energy show no IO either. */
    if (self->power)
        job_io_sample(&self->io);
}

sampler *sampler_new(struct event_base *base, const struct options *options, GError **error)
{
    struct site *here = site_new(options, error);
    if (!here)
        return NULL;
    sampler *self = g_new0(sampler, 1);
    struct workers *workers = workers_new(base);
    node_init(&self->node, here->root);
    self->node.tracker = &self->tracker;
    job_list_init(&self->job_list);
    self->monitor = gpu_monitor_new(base, workers, here->root, options, on_gpu_reading, self);
    self->tracker = (struct tracker){ .base = base,
                                      .workers = workers,
                                      .options = options,
                                      .site = here,
                                      .boot_time = self->node.boot_time,
                                      .gpus = gpu_monitor_reading(self->monitor),
                                      .on_ended = on_job_ended,
                                      .data = self };
    self->snapshot =
        (struct snapshot){ .hostname = here->hostname,
                           .resources = g_array_new(FALSE, TRUE, sizeof(struct resource)),
                           .jobs = self->job_list.jobs,
                           .gpus = self->tracker.gpus,
                           .rails = g_array_new(FALSE, TRUE, sizeof(struct rail)),
                           .meters = g_array_new(FALSE, TRUE, sizeof(struct meter)) };
    set_unknown(self->snapshot.values, NODE_METRIC_COUNT);
    self->job_gpus = job_gpus_new(&self->tracker);
    start_meters(self);
    tracker_start(&self->tracker);
    note_read(self, true);
    sample_meters(self);
    gpu_monitor_request(self->monitor);
    size_disk(self);
    return self;
}

void sampler_free(sampler *self)
{
    if (!self)
        return;
    period_timer_free(self->timer);
    workers_free(self->tracker.workers);
    gpu_monitor_free(self->monitor);
    fabric_monitor_free(self->fabric);
    power_monitor_free(self->power);
    job_io_clear(&self->io);
    job_list_clear(&self->job_list);
    tracker_clear(&self->tracker);
    site_unref(self->tracker.site);
    job_gpus_free(self->job_gpus);
    g_array_unref(self->snapshot.resources);
    g_array_unref(self->snapshot.rails);
    g_array_unref(self->snapshot.meters);
    g_free(self);
}

static void wake(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                 void *data G_GNUC_UNUSED)
{
}

static void run_loop_briefly(sampler *self)
{
    struct event *alarm = evtimer_new(self->tracker.base, wake, NULL);
    loop_arm(alarm, SETTLE_POLL_SECONDS);
    event_base_loop(self->tracker.base, EVLOOP_ONCE);
    event_free(alarm);
}

static bool awaits_meters(const sampler *self)
{
    return self->io.reading || (self->fabric && fabric_monitor_busy(self->fabric)) ||
           (self->power && power_monitor_busy(self->power));
}

static bool awaits_workers(const sampler *self)
{
    return self->tracker.first_descriptions || users_busy(self->tracker.users) ||
           self->sizing_disk || awaits_meters(self);
}

bool sampler_awaits_gpus(const sampler *self)
{
    return gpu_monitor_busy(self->monitor);
}

void sampler_warm_up(sampler *self, double seconds)
{
    double end = clock_steady() + seconds;
    while ((awaits_workers(self) || sampler_awaits_gpus(self)) && clock_steady() < end)
        run_loop_briefly(self);
}

/* Returns false if some workers did not answer in time. */
static bool wait_for_workers(sampler *self)
{
    const struct tracker *tracker = &self->tracker;
    unsigned fewest = G_MAXUINT;
    double end = 0;
    while (awaits_workers(self)) {
        if (tracker->first_descriptions + self->io.reading < fewest) {
            fewest = tracker->first_descriptions + self->io.reading;
            end = clock_steady() + PATIENCE_SECONDS;
        }
        if (clock_steady() > end) {
            log_once("settle",
                     "some processes, user names, meters or the disk gave no answer in %d s",
                     PATIENCE_SECONDS);
            return false;
        }
        run_loop_briefly(self);
    }
    return true;
}

void sampler_settle(sampler *self)
{
    struct tracker *tracker = &self->tracker;
    bool none_stuck = wait_for_workers(self);
    while (sampler_awaits_gpus(self))
        run_loop_briefly(self);
    /* Whether a job needs a scheduler query can depend on which other jobs have its GPUs. */
    refresh(self);
    double end = clock_steady() + tracker->site->deadline;
    bool asked = false;
    for (; clock_steady() < end ? scheduler_query_hurry(tracker) : tracker->asking; asked = true) {
        run_loop_briefly(self);
        if (clock_steady() > end + tracker->site->deadline + PATIENCE_SECONDS)
            break;
    }
    /* The scheduler's answer can name a new owner, whose name must be looked up. An answer may also
     * have come while we waited for the GPUs. */
    if (asked || none_stuck)
        wait_for_workers(self);
    TRACKER_FOREACH (tracker, tracked)
        tracked->job.described = true;
    tracker->settled = tracker->changed = true;
    refresh(self);
    tracker->settled = false;
}

void sampler_tick(sampler *self)
{
    tracker_read(&self->tracker, true);
    note_read(self, true);
    sample_meters(self);
    gpu_monitor_request(self->monitor);
}

void sampler_finish(sampler *self)
{
    g_clear_pointer(&self->timer, period_timer_free);
    /* A reading that is under way may be older than the tick below. */
    double end = clock_steady() + FINISH_SECONDS;
    sampler_warm_up(self, FINISH_SECONDS / 2.0);
    sampler_tick(self);
    if (self->power)
        job_io_sample_all(&self->io);
    sampler_warm_up(self, end - clock_steady());
}

static void on_period(int64_t number G_GNUC_UNUSED, void *data)
{
    sampler *self = data;
    sampler_tick(self);
    if (self->on_tick)
        self->on_tick(self->tick_data);
}

void sampler_start(sampler *self, void (*on_tick)(void *data), void *data)
{
    self->on_tick = on_tick;
    self->tick_data = data;
    self->timer =
        period_timer_new(self->tracker.base, self->tracker.options->interval, on_period, self);
}

void sampler_watch_ends(sampler *self, void (*ended)(struct tracked_job *job, void *data),
                        void *data)
{
    self->on_ended = ended;
    self->ended_data = data;
}

const struct snapshot *sampler_snapshot(sampler *self, double max_age)
{
    if (clock_steady() - self->read_at >= max_age) {
        tracker_read(&self->tracker, false);
        note_read(self, false);
    }
    refresh(self);
    return &self->snapshot;
}

const struct tracker *sampler_tracker(const sampler *self)
{
    return &self->tracker;
}
