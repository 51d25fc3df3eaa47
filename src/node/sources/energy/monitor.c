/* RAPL is a register of the CPU, so it is read on the loop, at the same moment as the jobs' CPU
 * time. All other meters may ask a BMC or a bus, and are read on a worker. */
#include "node/sources/energy/monitor.h"

#include "node/sources/energy/meters.h"
#include "node/sources/energy/split.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"

#define DEADLINE_SECONDS 20

struct power_monitor {
    struct tracker *tracker;
    struct node *node;
    struct snapshot *snapshot;
    bool *changed;
    bool warns;
    struct split *split;
    struct event *gap_timer;

    meters *rapl;
    GArray *rapl_shown; /* as of the last settling, so that a scrape's sums agree */
    meters *slow;       /* NULL while a worker has them */
    GArray *slow_shown;
    double asked_at;
};

struct task {
    struct power_monitor *monitor;
    meters *meters;
    bool settles;
};

static struct split_moment moment(const double *node)
{
    return (struct split_moment){ clock_steady(), clock_wall(),
                                  node[NODE_CPU_USER] + node[NODE_CPU_NICE] +
                                      node[NODE_CPU_SYSTEM] + node[NODE_CPU_IRQ] +
                                      node[NODE_CPU_SOFTIRQ] };
}

static GPtrArray *running_jobs(const struct power_monitor *monitor)
{
    GPtrArray *jobs = g_ptr_array_new();
    TRACKER_FOREACH (monitor->tracker, tracked)
        if (tracked->running)
            g_ptr_array_add(jobs, tracked);
    return jobs;
}

static void publish(struct power_monitor *monitor)
{
    GArray *list = g_array_set_size(monitor->snapshot->meters, 0);
    g_array_append_vals(list, monitor->rapl_shown->data, monitor->rapl_shown->len);
    g_array_append_vals(list, monitor->slow_shown->data, monitor->slow_shown->len);
    split_totals(monitor->split, monitor->snapshot->energy);
    *monitor->changed = true;
}

static void settle_cpus(struct power_monitor *monitor, const meters *read)
{
    if (!known(meters_gained(read, ENERGY_CPU)))
        return;
    g_autoptr(GPtrArray) jobs = running_jobs(monitor);
    const struct split_moment now = moment(monitor->snapshot->values);
    split_cpus(monitor->split, meters_gained(read, ENERGY_CPU), jobs, &now);
}

static void doubt_node_meters(struct power_monitor *monitor)
{
    for (unsigned i = 0; i < monitor->slow_shown->len; i++) {
        struct meter *meter = &g_array_index(monitor->slow_shown, struct meter, i);
        if (meter->scope != METER_OF_NODE)
            continue;
        meter->scope = METER_OF_PART;
        meter->doubt = METER_READS_LOW;
        if (monitor->warns)
            log_once("node meter",
                     "the node's meter %s reads less than its CPUs and GPUs; whenever it does, "
                     "jobs get the energy of those instead",
                     meter->zone);
    }
}

static void settle_node(struct power_monitor *monitor, double gained)
{
    if (monitor->slow_shown->len == 0)
        return;
    g_autoptr(GPtrArray) jobs = running_jobs(monitor);
    const struct split_moment now = moment(monitor->snapshot->values);
    split_node(monitor->split, gained, jobs, &now);
    if (split_doubts_node(monitor->split))
        doubt_node_meters(monitor);
}

static void task_run(void *data)
{
    meters_read(((struct task *)data)->meters, clock_steady());
}

static void task_done(void *data)
{
    struct task *task = data;
    struct power_monitor *monitor = task->monitor;
    monitor->slow = g_steal_pointer(&task->meters);
    log_recovered("meters");
    if (!task->settles)
        return;
    meters_list(monitor->slow, g_array_set_size(monitor->slow_shown, 0));
    settle_cpus(monitor, monitor->slow); /* on Grace, which has no RAPL */
    settle_node(monitor, meters_gained(monitor->slow, ENERGY_NODE));
    publish(monitor);
}

static void task_free(void *data)
{
    meters_free(((struct task *)data)->meters);
    g_free(data);
}

static void give_up_on_slow(struct power_monitor *monitor)
{
    log_once("meters", "an ACPI, hwmon or Cray meter has not answered in %d s; check the BMC",
             DEADLINE_SECONDS);
    for (unsigned i = 0; i < monitor->slow_shown->len; i++)
        set_unknown(g_array_index(monitor->slow_shown, struct meter, i).values, METER_METRIC_COUNT);
    settle_node(monitor, UNKNOWN);
}

static void read_all(struct power_monitor *monitor, bool settles)
{
    static const struct task_type type = { task_run, task_done, task_free };
    double now = clock_steady();
    meters_read(monitor->rapl, now);
    loop_arm(monitor->gap_timer, METERS_LONGEST_GAP);
    if (!monitor->slow) {
        if (now - monitor->asked_at > DEADLINE_SECONDS)
            give_up_on_slow(monitor);
        return;
    }
    struct task *task = g_new(struct task, 1);
    *task = (struct task){ monitor, g_steal_pointer(&monitor->slow), settles };
    monitor->asked_at = now;
    workers_submit(monitor->tracker->workers, &type, task);
}

/* Under a long --interval, the meters are read in between as well. */
static void on_gap(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct power_monitor *monitor = data;
    if (monitor->tracker->options->interval > METERS_LONGEST_GAP)
        read_all(monitor, false);
}

void power_monitor_sample(struct power_monitor *monitor)
{
    read_all(monitor, true);
    meters_list(monitor->rapl, g_array_set_size(monitor->rapl_shown, 0));
    settle_cpus(monitor, monitor->rapl);
    publish(monitor);
}

void power_monitor_take_gpus(struct power_monitor *monitor)
{
    if (monitor->snapshot->gpus->gpus->len == 0)
        return;
    g_autoptr(GPtrArray) jobs = running_jobs(monitor);
    const struct split_moment now = moment(monitor->snapshot->values);
    split_gpus(monitor->split, monitor->snapshot->gpus, jobs, &now);
    publish(monitor);
}

void power_monitor_end(struct power_monitor *monitor, struct tracked_job *job)
{
    double values[NODE_METRIC_COUNT];
    set_unknown(values, NODE_METRIC_COUNT);
    if (monitor->snapshot->meters->len > 0) {
        node_read(monitor->node, false, values);
        meters_read(monitor->rapl, clock_steady());
    }
    const struct split_moment now = moment(values);
    split_end(monitor->split, job, meters_gained(monitor->rapl, ENERGY_CPU), &now);
}

bool power_monitor_busy(const struct power_monitor *monitor)
{
    return !monitor->slow;
}

struct power_monitor *power_monitor_new(struct tracker *tracker, struct node *node,
                                        struct snapshot *snapshot, bool *changed, bool warns)
{
    root *files = tracker->site->root;
    struct power_monitor *monitor = g_new(struct power_monitor, 1);
    *monitor = (struct power_monitor){
        .tracker = tracker,
        .node = node,
        .snapshot = snapshot,
        .changed = changed,
        .warns = warns,
        .split = split_new(),
        .gap_timer = evtimer_new(tracker->base, on_gap, monitor),
        .rapl = meters_new_of(files, METERS_RAPL, NULL),
        .rapl_shown = g_array_new(FALSE, FALSE, sizeof(struct meter)),
        .slow = meters_new_of(files, METERS_ALL & ~METERS_RAPL, tracker->options->meter.node_meter),
        .slow_shown = g_array_new(FALSE, FALSE, sizeof(struct meter)),
    };
    if (warns) {
        meters_warn(monitor->rapl);
        meters_warn(monitor->slow);
    }
    return monitor;
}

void power_monitor_free(struct power_monitor *monitor)
{
    if (!monitor)
        return;
    event_free(monitor->gap_timer);
    split_free(monitor->split);
    meters_free(monitor->rapl);
    meters_free(monitor->slow);
    g_array_unref(monitor->rapl_shown);
    g_array_unref(monitor->slow_shown);
    g_free(monitor);
}
