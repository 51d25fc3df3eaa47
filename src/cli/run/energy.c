#include "cli/run/energy.h"

#include "node/sources/energy/crosscheck.h"
#include "node/sources/energy/meters.h"
#include "node/sources/energy/split.h"
#include "node/sources/host.h"
#include "util/clock.h"
#include "util/number.h"

#define PERIOD_SECONDS 1

G_STATIC_ASSERT(JOB_ENERGY_CPU + ENERGY_GPU == JOB_ENERGY_GPU);
G_STATIC_ASSERT(JOB_ENERGY_CPU + ENERGY_NODE == JOB_ENERGY_NODE);

/* Counters at one reading of the meters. */
struct moment {
    double time, own_cpu, node_cpu, own_gpu, node_gpu;
    double joules[ENERGY_SOURCE_COUNT];
    double own_parts; /* the command's CPU and GPU energy; set by settle_node */
};

struct device {
    double joules, fraction;
};

struct energy {
    struct workers *workers;
    struct job *job;
    struct node node;
    meters *meters;
    bool reading, read_again, has_meters, ended;
    struct moment next; /* which the worker fills */
    /* The readings up to which energy has been credited. */
    struct moment cpus_settled, node_settled;
    struct crosscheck check;
    GHashTable *devices; /* by label */
    double node_gpu;
};

static void credit(struct energy *self, enum energy_source source, double joules, bool estimated)
{
    double *values = self->job->values;
    if (!known(joules))
        return;
    values[JOB_ENERGY_CPU + source] = add_known(values[JOB_ENERGY_CPU + source], joules);
    values[JOB_ENERGY_ESTIMATED] = estimated || values[JOB_ENERGY_ESTIMATED] == 1;
}

static void read_meters(void *data)
{
    struct energy *self = data;
    double values[NODE_METRIC_COUNT];
    node_read(&self->node, false, values);
    self->next.node_cpu = values[NODE_CPU_USER] + values[NODE_CPU_NICE] + values[NODE_CPU_SYSTEM] +
                          values[NODE_CPU_IRQ] + values[NODE_CPU_SOFTIRQ];
    meters_read(self->meters, clock_steady());
    self->next.joules[ENERGY_CPU] = meters_gained(self->meters, ENERGY_CPU);
    self->next.joules[ENERGY_NODE] = meters_gained(self->meters, ENERGY_NODE);
}

static double cpu_part(const struct moment *then, const struct moment *now)
{
    return energy_cpu_part(now->own_cpu - then->own_cpu, now->node_cpu - then->node_cpu,
                           now->time - then->time);
}

static void settle_cpus(struct energy *self)
{
    const struct moment *then = &self->cpus_settled, *now = &self->next;
    if (!known(now->joules[ENERGY_CPU]))
        return;
    credit(self, ENERGY_CPU,
           cpu_part(then, now) * (now->joules[ENERGY_CPU] - then->joules[ENERGY_CPU]), true);
    self->cpus_settled = *now;
}

/* The node's meter includes its GPUs. The command gets its own GPU energy, plus a share of the
 * non-GPU energy in proportion to its CPU time. */
static void settle_node(struct energy *self)
{
    struct moment *then = &self->node_settled, *now = &self->next;
    double *values = self->job->values, gained = now->joules[ENERGY_NODE];
    if (!self->ended && crosscheck_waits(&self->check, gained, now->time))
        return;
    double parts = known_or(self->cpus_settled.joules[ENERGY_CPU], 0) + now->node_gpu;
    double node = crosscheck_stretch(&self->check, gained, parts, now->time);
    double rest = node - (now->node_gpu - then->node_gpu);
    double share = now->own_gpu - then->own_gpu + cpu_part(then, now) * (rest < 0 ? 0 : rest);
    now->own_parts = known_or(values[JOB_ENERGY_CPU], 0) + now->own_gpu;
    double total =
        crosscheck_job_total(values[JOB_ENERGY_NODE], share, then->own_parts, now->own_parts);
    values[JOB_ENERGY_NODE] = UNKNOWN;
    credit(self, ENERGY_NODE, total, true);
    *then = *now;
}

static void settle(void *data)
{
    struct energy *self = data;
    const double *joules = self->next.joules;
    self->has_meters |= known(add_known(joules[ENERGY_CPU], joules[ENERGY_NODE]));
    settle_cpus(self);
    settle_node(self);
    self->reading = false;
    if (self->read_again)
        energy_sample(self, true);
}

struct energy *energy_new(struct workers *workers, root *node, const struct options *options,
                          struct job *job)
{
    struct energy *self = g_new0(struct energy, 1);
    self->workers = workers;
    self->job = job;
    self->meters = meters_new_of(node, METERS_ALL, options->meter.node_meter);
    self->devices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->next.time = self->cpus_settled.joules[ENERGY_CPU] = UNKNOWN;
    self->check = crosscheck_new();
    node_init(&self->node, node);
    return self;
}

void energy_sample(struct energy *self, bool last)
{
    static const struct task_type type = { read_meters, settle, NULL };
    double now = clock_steady(), period = self->has_meters ? PERIOD_SECONDS : METERS_LONGEST_GAP;
    self->read_again = last && self->reading;
    if (self->reading || (now < self->next.time + period && !(last && self->has_meters)))
        return;
    self->ended = last;
    self->next = (struct moment){ .time = now,
                                  .own_cpu = self->job->values[JOB_CPU_SECONDS],
                                  .own_gpu = known_or(self->job->values[JOB_ENERGY_GPU], 0),
                                  .node_gpu = self->node_gpu };
    self->reading = true;
    workers_submit(self->workers, &type, self);
}

bool energy_busy(const struct energy *self)
{
    return self->reading;
}

/* The fraction of a GPU that the job holds, or else its share of the utilization or processes. */
static double part_of(const struct job *job, const struct gpu *gpu)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->gpus, struct job_gpu, i);
        if (entry->gpu != gpu)
            continue;
        double of_work = entry->values[JOB_GPU_UTILIZATION] / gpu->values[GPU_UTILIZATION];
        double of_processes =
            gpu->processes ? (double)entry->processes / gpu->processes->len : UNKNOWN;
        double fraction = known_or(entry->values[JOB_GPU_SHARE], known_or(of_work, of_processes));
        return fraction > 1 ? 1 : fraction;
    }
    return UNKNOWN;
}

/* An interval in which the command started or stopped using a GPU counts in full. */
void energy_take_gpus(struct energy *self, const struct gpu_reading *reading, bool outdated)
{
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        struct device *device = g_hash_table_lookup(self->devices, gpu->label);
        if (!device) {
            device = g_new(struct device, 1);
            *device = (struct device){ UNKNOWN, UNKNOWN };
            g_hash_table_insert(self->devices, g_strdup(gpu->label), device);
        }
        double joules = gpu->values[gpu_is_instance(gpu) ? GPU_INSTANCE_ENERGY : GPU_ENERGY];
        double gained = joules - device->joules, fraction = part_of(self->job, gpu);
        if (gained >= 0) {
            self->node_gpu += gpu_is_instance(gpu) ? 0 : gained;
            credit(self, ENERGY_GPU, gained * known_or(fraction, device->fraction), true);
        }
        *device = (struct device){ known_or(joules, device->joules),
                                   outdated ? known_or(fraction, device->fraction) : fraction };
    }
}
