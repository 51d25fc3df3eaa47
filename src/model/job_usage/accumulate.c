#include "model/job_usage/accumulate.h"

#include <string.h>

#include "util/number.h"

struct source {
    enum job_usage_value to;
    enum job_metric from;
};

static const struct source counters[] = {
    { JOB_USAGE_CPU_SECONDS, JOB_CPU_SECONDS },
    { JOB_USAGE_CPU_USER, JOB_CPU_USER },
    { JOB_USAGE_CPU_SYSTEM, JOB_CPU_SYSTEM },
    { JOB_USAGE_CPU_THROTTLED, JOB_CPU_THROTTLED },
    { JOB_USAGE_MEMORY_CHARGED_PEAK, JOB_MEMORY_CHARGED_PEAK },
    { JOB_USAGE_OOM_KILLS, JOB_OOM_KILLS },
    { JOB_USAGE_DISK_READ, JOB_DISK_READ },
    { JOB_USAGE_DISK_WRITTEN, JOB_DISK_WRITTEN },
    { JOB_USAGE_PRESSURE_CPU, JOB_PRESSURE_CPU },
    { JOB_USAGE_PRESSURE_MEMORY, JOB_PRESSURE_MEMORY },
    { JOB_USAGE_PRESSURE_IO, JOB_PRESSURE_IO },
    { JOB_USAGE_ENERGY_ESTIMATED, JOB_ENERGY_ESTIMATED },
};

static const struct source sums[] = {
    { JOB_USAGE_IO_READ, JOB_IO_READ },         { JOB_USAGE_IO_WRITTEN, JOB_IO_WRITTEN },
    { JOB_USAGE_ENERGY_CPU, JOB_ENERGY_CPU },   { JOB_USAGE_ENERGY_GPU, JOB_ENERGY_GPU },
    { JOB_USAGE_ENERGY_NODE, JOB_ENERGY_NODE },
};

static const struct source peaks[] = {
    { JOB_USAGE_MEMORY_NEED_PEAK, JOB_MEMORY_USED },
    { JOB_USAGE_MEMORY_CACHE_PEAK, JOB_MEMORY_CACHE },
    { JOB_USAGE_MEMORY_PEAK_MOST, JOB_MEMORY_PEAK_MOST },
    { JOB_USAGE_SWAP_PEAK, JOB_SWAP_USED },
    { JOB_USAGE_TASKS_PEAK, JOB_TASKS },
};

#define END(table) ((table) + G_N_ELEMENTS(table))

static void raise_to(double *place, double value)
{
    if (known(value) && !(*place >= value))
        *place = value;
}

static double last_known(const struct accumulator_sample *sample, enum job_metric metric)
{
    return known_or(sample->job->values[metric],
                    sample->counted ? sample->counted[metric] : UNKNOWN);
}

void accumulate_peaks(struct accumulator *self, const double values[JOB_CGROUP_METRIC_COUNT])
{
    for (const struct source *source = peaks; source < END(peaks); source++)
        raise_to(&self->usage->values[source->to], values[source->from]);
}

static void accumulate_holdings(double *values, const struct accumulator_sample *sample)
{
    const struct job *job = sample->job;
    set_known(&values[JOB_USAGE_CPUS], last_known(sample, JOB_CPUS));
    set_known(&values[JOB_USAGE_MEMORY_LIMIT],
              known_or(last_known(sample, JOB_MEMORY_LIMIT), job->memory_requested));
    if (!sample->snapshot || sample->snapshot->resources->len <= RESOURCE_MEM)
        return;
    const struct resource *resources = (const void *)sample->snapshot->resources->data;
    set_known(&values[JOB_USAGE_NODE_CPUS], resources[RESOURCE_CPUS].values[RESOURCE_CAPACITY]);
    set_known(&values[JOB_USAGE_NODE_GPUS], resources[RESOURCE_GPUS].values[RESOURCE_CAPACITY]);
    set_known(&values[JOB_USAGE_NODE_MEMORY], resources[RESOURCE_MEM].values[RESOURCE_CAPACITY]);
}

static void accumulate_counters(struct accumulator *self, const struct accumulator_sample *sample)
{
    double *values = self->usage->values;
    for (const struct source *source = counters; source < END(counters); source++)
        raise_to(&values[source->to], last_known(sample, source->from));
    for (const struct source *source = sums; source < END(sums); source++) {
        double origin = self->origins[source->from - JOB_CGROUP_METRIC_COUNT];
        double gained = last_known(sample, source->from) - origin;
        raise_to(&values[source->to], gained < 0 ? 0 : gained);
    }
}

/* A counter that was not read this time has no rate, and none next time: its gain would then be
 * that of two periods. */
static void read_totals(const struct job *job, double totals[ACCUMULATOR_RATE_COUNT])
{
    const double *values = job->values;
    totals[ACCUMULATOR_CPU] = values[JOB_CPU_SECONDS];
    totals[ACCUMULATOR_READ] = known_or(values[JOB_IO_READ], values[JOB_DISK_READ]);
    totals[ACCUMULATOR_WRITTEN] = known_or(values[JOB_IO_WRITTEN], values[JOB_DISK_WRITTEN]);
    totals[ACCUMULATOR_ENERGY] = known_or(
        values[JOB_ENERGY_NODE], add_known(values[JOB_ENERGY_CPU], values[JOB_ENERGY_GPU]));
}

/* Returns the previous rate until the window is long enough for a new one. */
static double take_rate(struct accumulator_rate *rate, double total, double seconds,
                        unsigned samples)
{
    rate->seconds += seconds;
    rate->samples += seconds > 0;
    if (rate->seconds < ACCUMULATOR_SHORTEST_RATE_SECONDS || rate->samples < samples)
        return rate->last;
    double mean = (total - rate->from) / rate->seconds;
    *rate = (struct accumulator_rate){ .from = total, .last = mean >= 0 ? mean : UNKNOWN };
    return rate->last;
}

static void accumulate_rates(struct accumulator *self, const struct accumulator_sample *sample)
{
    static const enum series_id series[ACCUMULATOR_RATE_COUNT] = {
        SERIES_CPUS_BUSY, SERIES_READ_RATE, SERIES_WRITE_RATE, SERIES_POWER
    };
    double totals[ACCUMULATOR_RATE_COUNT],
        between_reads = sample->elapsed - sample->age + self->age;
    read_totals(sample->job, totals);
    self->age = sample->age;
    bool by_process = known(sample->job->values[JOB_IO_READ]);
    if (by_process != self->io_by_process)
        self->rates[ACCUMULATOR_READ].from = self->rates[ACCUMULATOR_WRITTEN].from = UNKNOWN;
    self->io_by_process = by_process;
    for (int i = 0; i < ACCUMULATOR_RATE_COUNT; i++) {
        bool slow = by_process && (i == ACCUMULATOR_READ || i == ACCUMULATOR_WRITTEN) &&
                    known(self->rates[i].from);
        double seconds = i == ACCUMULATOR_CPU ? between_reads : sample->elapsed;
        double rate =
            take_rate(&self->rates[i], totals[i], seconds, slow ? self->samples_per_io_rate : 1);
        readings_add(self->usage->readings, series[i], NULL, rate);
    }
    raise_to(&self->usage->values[JOB_USAGE_CPU_PEAK], self->rates[ACCUMULATOR_CPU].last);
}

/* Drops a GPU that was recorded under the scheduler's name, once the driver lists the device. */
static void forget_claim(struct job_usage *usage, const struct job_gpu *entry)
{
    for (unsigned i = 0; *entry->claim && i < usage->gpus->len; i++) {
        const struct job_usage_gpu *gpu = &g_array_index(usage->gpus, struct job_usage_gpu, i);
        if (!*gpu->label && strcmp(gpu->uuid, entry->claim) == 0)
            g_array_remove_index(usage->gpus, i--);
    }
}

/* Instances whose own UUID is not known carry their card's. */
static struct job_usage_gpu *listed_gpu(struct job_usage *usage, const struct gpu *gpu)
{
    char key[GPU_TEXT_SIZE];
    if (gpu_is_instance(gpu) && strcmp(gpu->uuid, gpu->card_uuid) == 0)
        g_snprintf(key, sizeof key, "%s/%d", gpu->uuid, gpu->instance);
    else
        g_strlcpy(key, *gpu->uuid ? gpu->uuid : gpu->label, sizeof key);
    struct job_usage_gpu *own = job_usage_gpu(usage, key);
    g_strlcpy(own->label, gpu->label, sizeof own->label);
    g_strlcpy(own->model, gpu->model, sizeof own->model);
    g_strlcpy(own->profile, gpu->profile, sizeof own->profile);
    set_known(&own->values[JOB_USAGE_GPU_FRACTION], gpu->fraction);
    set_known(&own->values[JOB_USAGE_GPU_MEMORY_TOTAL], gpu->values[GPU_MEMORY_TOTAL]);
    return own;
}

/* Returns NULL if the job is known to hold a listed device, so that a GPU which the driver stops
 * listing is not recorded a second time under the scheduler's name. */
static struct job_usage_gpu *unlisted_gpu(struct job_usage *usage, const struct job_gpu *entry)
{
    for (unsigned i = 0; i < usage->gpus->len; i++) {
        const struct job_usage_gpu *gpu = &g_array_index(usage->gpus, struct job_usage_gpu, i);
        if (*gpu->label && gpu->held == HELD_YES)
            return NULL;
    }
    struct job_usage_gpu *own = job_usage_gpu(usage, entry->claim);
    if (entry->kind != GPU_KIND_MIG)
        own->values[JOB_USAGE_GPU_FRACTION] = 1;
    return own;
}

static void accumulate_gpu_use(double *values, const struct job_gpu *entry, double elapsed)
{
    double utilization = entry->values[JOB_GPU_UTILIZATION];
    raise_to(&values[JOB_USAGE_GPU_MEMORY_PEAK], entry->values[JOB_GPU_MEMORY_USED]);
    if (entry->values[JOB_GPU_TRESPASS] > 0)
        values[JOB_USAGE_GPU_TRESPASS] = add_known(values[JOB_USAGE_GPU_TRESPASS], elapsed);
    if (!(elapsed > 0))
        return;
    if (!known(utilization)) {
        values[JOB_USAGE_GPU_IDLE_FOR] = UNKNOWN;
        return;
    }
    values[JOB_USAGE_GPU_MEASURED] = add_known(values[JOB_USAGE_GPU_MEASURED], elapsed);
    values[JOB_USAGE_GPU_BUSY] = add_known(values[JOB_USAGE_GPU_BUSY], elapsed * utilization);
    values[JOB_USAGE_GPU_IDLE_FOR] =
        utilization > 0 ? 0 : add_known(values[JOB_USAGE_GPU_IDLE_FOR], elapsed);
    raise_to(&values[JOB_USAGE_GPU_UTILIZATION_PEAK], utilization);
}

/* Returns the job's mean share of the device minus its current share, in cards. */
static double accumulate_gpu(struct job_usage *usage, const struct job_gpu *entry, double elapsed)
{
    if (entry->gpu)
        forget_claim(usage, entry);
    struct job_usage_gpu *own =
        entry->gpu ? listed_gpu(usage, entry->gpu) : unlisted_gpu(usage, entry);
    if (!own)
        return 0;
    /* A change of kind restarts the mean, as when a whole GPU turns out to be a shard. */
    double earlier = entry->kind == own->kind ? 1 - elapsed / usage->values[JOB_USAGE_WATCHED] : 0;
    double *share = &own->values[JOB_USAGE_GPU_SHARE];
    *share = job_usage_mean_share(*share, entry->values[JOB_GPU_SHARE], earlier);
    if (entry->held >= own->held) {
        own->held = entry->held;
        own->kind = entry->kind;
    }
    accumulate_gpu_use(own->values, entry, elapsed);
    readings_add(usage->readings, SERIES_GPU_UTILIZATION, own->label,
                 entry->values[JOB_GPU_UTILIZATION]);
    readings_add(usage->readings, SERIES_GPU_MEMORY_USED, own->label,
                 entry->values[JOB_GPU_MEMORY_USED]);
    return known_or((*share - entry->values[JOB_GPU_SHARE]) * own->values[JOB_USAGE_GPU_FRACTION],
                    0);
}

static bool still_holds(const struct job *job, const struct job_usage_gpu *gpu)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->gpus, struct job_gpu, i);
        if (entry->held == HELD_YES && (entry->gpu ? strcmp(gpu->label, entry->gpu->label) == 0
                                                   : strcmp(gpu->uuid, entry->claim) == 0))
            return true;
    }
    return false;
}

/* A GPU that was only a wrong guess would otherwise stay in the record as held and idle. */
static void forget_wrong_guesses(struct job_usage *usage, const struct job *job)
{
    for (unsigned i = usage->gpus->len; job->gpus_for_whole_run && i-- > 0;) {
        const struct job_usage_gpu *gpu = &g_array_index(usage->gpus, struct job_usage_gpu, i);
        if (gpu->held == HELD_YES && !still_holds(job, gpu))
            g_array_remove_index(usage->gpus, i);
    }
}

void accumulator_rail_name(const struct rail *rail, char name[SERIES_DEVICE_SIZE])
{
    g_snprintf(name, SERIES_DEVICE_SIZE, "%s:%d", rail->device, rail->port);
}

void accumulator_rail_gain(GArray *before, const struct rail *rail,
                           double gained[JOB_USAGE_RAIL_VALUE_COUNT])
{
    char name[SERIES_DEVICE_SIZE];
    accumulator_rail_name(rail, name);
    double *last = job_usage_rail(&(struct job_usage){ .rails = before }, name)->values;
    const double now[] = { rail->values[RAIL_TRANSMIT_BYTES], rail->values[RAIL_RECEIVE_BYTES] };
    for (int i = 0; i < JOB_USAGE_RAIL_VALUE_COUNT; i++) {
        gained[i] = now[i] >= last[i] ? now[i] - last[i] : UNKNOWN;
        last[i] = now[i];
    }
}

static void accumulator_rail(struct accumulator *self, const struct rail *rail,
                             const struct accumulator_sample *sample)
{
    double gained[JOB_USAGE_RAIL_VALUE_COUNT], elapsed = sample->elapsed;
    accumulator_rail_gain(self->rails, rail, gained);
    if (!sample->alone || rail->values[RAIL_UP] != 1 || !known(add_known(gained[0], gained[1])))
        return;
    char name[SERIES_DEVICE_SIZE];
    accumulator_rail_name(rail, name);
    struct job_usage_rail *own = job_usage_rail(self->usage, name);
    g_strlcpy(own->kind, rail_kind_name(rail->kind), sizeof own->kind);
    for (int i = 0; i < JOB_USAGE_RAIL_VALUE_COUNT; i++) {
        own->values[i] = add_known(own->values[i], gained[i]);
        if (elapsed >= ACCUMULATOR_SHORTEST_RATE_SECONDS)
            readings_add(self->usage->readings,
                         i == JOB_USAGE_RAIL_TRANSMIT ? SERIES_TRANSMIT_RATE : SERIES_RECEIVE_RATE,
                         name, gained[i] / elapsed);
    }
}

/* Traffic is attributed only to a job that has the node alone, so skip the work on shared nodes. */
static void accumulate_rails(struct accumulator *self, const struct accumulator_sample *sample)
{
    const GArray *rails = sample->snapshot ? sample->snapshot->rails : NULL;
    if (!rails || (!sample->alone && sample->snapshot->jobs && sample->snapshot->jobs->len > 1)) {
        g_array_set_size(self->rails, 0);
        return;
    }
    for (unsigned i = 0; i < rails->len; i++)
        accumulator_rail(self, &g_array_index(rails, struct rail, i), sample);
}

void accumulator_add(struct accumulator *self, const struct accumulator_sample *sample)
{
    const struct job *job = sample->job;
    struct job_usage *usage = self->usage;
    if (!job->identity.array_id) { /* the scheduler can overrule an inherited array id */
        g_clear_pointer(&usage->identity.array_id, g_free);
        usage->identity.array_index = UNKNOWN;
    }
    job_identity_merge(&usage->identity, &job->identity, true);
    usage->values[JOB_USAGE_WATCHED] += sample->elapsed;
    usage->values[JOB_USAGE_ALONE] += sample->alone ? sample->elapsed : 0;
    g_array_set_size(usage->readings, 0);
    readings_add(usage->readings, SERIES_MEMORY_USED, NULL, job->values[JOB_MEMORY_USED]);
    accumulate_holdings(usage->values, sample);
    accumulate_counters(self, sample);
    accumulate_peaks(self, job->values);
    accumulate_rates(self, sample);
    double cards = job->values[JOB_GPUS];
    for (unsigned i = 0; i < job->gpus->len; i++)
        cards +=
            accumulate_gpu(usage, &g_array_index(job->gpus, struct job_gpu, i), sample->elapsed);
    set_known(&usage->values[JOB_USAGE_GPUS], cards);
    if (job->gpus->len)
        usage->values[JOB_USAGE_GPUS_CONFIRMED] = job->gpus_confirmed ? 1 : UNKNOWN;
    forget_wrong_guesses(usage, job);
    accumulate_rails(self, sample);
}

void accumulator_begin(struct accumulator *self, const struct accumulator_sample *first)
{
    *self =
        (struct accumulator){ .usage = job_usage_new(),
                              .samples_per_io_rate = 1,
                              .io_by_process = known(first->job->values[JOB_IO_READ]),
                              .rails = g_array_new(FALSE, FALSE, sizeof(struct job_usage_rail)) };
    self->usage->scheduler = g_strdup(first->job->scheduler);
    g_autofree char *parent = g_path_get_dirname(first->job->cgroup ?: "");
    self->usage->parent = g_str_hash(parent);
    self->usage->values[JOB_USAGE_WATCHED] = self->usage->values[JOB_USAGE_ALONE] = 0;
    for (const struct source *source = sums; source < END(sums); source++)
        self->origins[source->from - JOB_CGROUP_METRIC_COUNT] =
            known_or(last_known(first, source->from), 0);
    double totals[ACCUMULATOR_RATE_COUNT];
    read_totals(first->job, totals);
    for (int i = 0; i < ACCUMULATOR_RATE_COUNT; i++)
        self->rates[i] = (struct accumulator_rate){ .from = totals[i], .last = UNKNOWN };
    struct accumulator_sample sample = *first;
    sample.elapsed = sample.age = 0;
    accumulator_add(self, &sample);
}

void accumulator_clear(struct accumulator *self)
{
    g_clear_pointer(&self->usage, job_usage_free);
    g_clear_pointer(&self->rails, g_array_unref);
}
