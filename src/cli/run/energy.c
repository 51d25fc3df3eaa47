#include "cli/run/energy.h"

#include "probe/node.h"
#include "probe/power/meters.h"
#include "probe/power/split.h"
#include "util/clock.h"
#include "util/number.h"

#define PERIOD_SECONDS 1

/* Counters at one reading of the meters. */
struct moment {
    double time, own_cpu, node_cpu, own_gpu, node_gpu;
    double joules[ENERGY_SOURCE_COUNT];
};

struct device {
    double joules, part;
};

struct energy {
    struct workers *workers;
    struct job *job;
    struct node node;
    meters *meters;
    bool reading, read_again;
    struct moment last, next; /* the worker fills next */
    GHashTable *devices;      /* by label */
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

/* The node's meter holds its GPUs too. The command gets its own of that, and the rest by CPU time.
 */
static void settle(void *data)
{
    struct energy *self = data;
    const struct moment *then = &self->last, *now = &self->next;
    double part = energy_cpu_part(now->own_cpu - then->own_cpu, now->node_cpu - then->node_cpu,
                                  now->time - then->time);
    double node = now->joules[ENERGY_NODE] - then->joules[ENERGY_NODE];
    double rest = node - (now->node_gpu - then->node_gpu);
    credit(self, ENERGY_CPU, part * (now->joules[ENERGY_CPU] - then->joules[ENERGY_CPU]), true);
    credit(self, ENERGY_NODE, now->own_gpu - then->own_gpu + part * (rest < 0 ? 0 : rest), true);
    self->last = self->next;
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
    self->last.time = UNKNOWN;
    set_unknown(self->last.joules, ENERGY_SOURCE_COUNT);
    node_init(&self->node, node);
    return self;
}

static bool has_meters(const struct energy *self)
{
    return known(add_known(self->last.joules[ENERGY_CPU], self->last.joules[ENERGY_NODE]));
}

void energy_sample(struct energy *self, bool last)
{
    static const struct task_type type = { read_meters, settle, NULL };
    double now = clock_steady(), period = has_meters(self) ? PERIOD_SECONDS : METERS_LONGEST_GAP;
    self->read_again = last && self->reading;
    if (self->reading || (now < self->last.time + period && !(last && has_meters(self))))
        return;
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

/* What it holds of a device; of one that it only uses, its part of the work or of the processes. */
static double part_of(const struct job *job, const struct gpu *gpu)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->gpus, struct job_gpu, i);
        if (entry->gpu != gpu)
            continue;
        double of_work = entry->values[JOB_GPU_UTILIZATION] / gpu->values[GPU_UTILIZATION];
        double of_processes =
            gpu->processes ? (double)entry->processes / gpu->processes->len : UNKNOWN;
        double part = known_or(entry->values[JOB_GPU_SHARE], known_or(of_work, of_processes));
        return part > 1 ? 1 : part;
    }
    return UNKNOWN;
}

/* A stretch in which the command came or went is given to it whole. */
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
        double gained = joules - device->joules, part = part_of(self->job, gpu);
        if (gained >= 0) {
            self->node_gpu += gpu_is_instance(gpu) ? 0 : gained;
            credit(self, ENERGY_GPU, gained * known_or(part, device->part), true);
        }
        *device = (struct device){ known_or(joules, device->joules),
                                   outdated ? known_or(part, device->part) : part };
    }
}
