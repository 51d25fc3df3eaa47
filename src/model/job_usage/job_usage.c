#include "model/job_usage/job_usage.h"

#include <string.h>

#include "util/number.h"

const struct job_usage_field job_usage_fields[JOB_USAGE_VALUE_COUNT] = {
    [JOB_USAGE_WATCHED] = { "watched_seconds", JOIN_SUM },
    [JOB_USAGE_BEFORE] = { NULL, JOIN_LATEST },
    [JOB_USAGE_CPUS] = { "cpus", JOIN_LATEST },
    [JOB_USAGE_GPUS] = { "gpus", JOIN_SHARE },
    [JOB_USAGE_MEMORY_LIMIT] = { "memory_limit_bytes", JOIN_LATEST },
    [JOB_USAGE_NODE_CPUS] = { "node_cpus", JOIN_LATEST },
    [JOB_USAGE_NODE_MEMORY] = { "node_memory_bytes", JOIN_LATEST },
    [JOB_USAGE_THREADS_PER_CORE] = { "threads_per_core", JOIN_LATEST },
    [JOB_USAGE_CPU_SECONDS] = { "cpu_seconds", JOIN_COUNTER },
    [JOB_USAGE_CPU_USER] = { "cpu_user_seconds", JOIN_COUNTER },
    [JOB_USAGE_CPU_SYSTEM] = { "cpu_system_seconds", JOIN_COUNTER },
    [JOB_USAGE_CPU_THROTTLED] = { "cpu_throttled_seconds", JOIN_COUNTER },
    [JOB_USAGE_CPU_PEAK] = { "cpus_busy_peak", JOIN_PEAK },
    [JOB_USAGE_MEMORY_NEED_PEAK] = { "memory_need_peak_bytes", JOIN_PEAK },
    [JOB_USAGE_MEMORY_CACHE_PEAK] = { "memory_cache_peak_bytes", JOIN_PEAK },
    [JOB_USAGE_MEMORY_CHARGED_PEAK] = { "memory_charged_peak_bytes", JOIN_PEAK },
    [JOB_USAGE_SWAP_PEAK] = { "swap_peak_bytes", JOIN_PEAK },
    [JOB_USAGE_OOM_KILLS] = { "oom_kills", JOIN_COUNTER },
    [JOB_USAGE_TASKS_PEAK] = { "tasks_peak", JOIN_PEAK },
    [JOB_USAGE_DISK_READ] = { "disk_read_bytes", JOIN_COUNTER },
    [JOB_USAGE_DISK_WRITTEN] = { "disk_written_bytes", JOIN_COUNTER },
    [JOB_USAGE_IO_READ] = { "io_read_bytes", JOIN_SUM },
    [JOB_USAGE_IO_WRITTEN] = { "io_written_bytes", JOIN_SUM },
    [JOB_USAGE_PRESSURE_CPU] = { "cpu_pressure_seconds", JOIN_COUNTER },
    [JOB_USAGE_PRESSURE_MEMORY] = { "memory_pressure_seconds", JOIN_COUNTER },
    [JOB_USAGE_PRESSURE_IO] = { "io_pressure_seconds", JOIN_COUNTER },
    [JOB_USAGE_ENERGY_CPU] = { "rapl_energy_joules", JOIN_SUM },
    [JOB_USAGE_ENERGY_GPU] = { "gpu_energy_joules", JOIN_SUM },
    [JOB_USAGE_ENERGY_NODE] = { "node_energy_joules", JOIN_SUM },
    [JOB_USAGE_ENERGY_ESTIMATED] = { NULL, JOIN_PEAK },
    [JOB_USAGE_ALONE] = { "alone_seconds", JOIN_SUM },
    [JOB_USAGE_MEMORY_PEAK_MOST] = { NULL, JOIN_PEAK },
    [JOB_USAGE_NODE_GPUS] = { NULL, JOIN_LATEST },
    [JOB_USAGE_GPUS_CONFIRMED] = { NULL, JOIN_PEAK },
};

const struct job_usage_field job_usage_gpu_fields[JOB_USAGE_GPU_VALUE_COUNT] = {
    [JOB_USAGE_GPU_SHARE] = { "share", JOIN_SHARE },
    [JOB_USAGE_GPU_FRACTION] = { "fraction", JOIN_LATEST },
    [JOB_USAGE_GPU_MEASURED] = { "measured_seconds", JOIN_SUM },
    [JOB_USAGE_GPU_BUSY] = { "busy_seconds", JOIN_SUM },
    [JOB_USAGE_GPU_UTILIZATION_PEAK] = { "utilization_peak", JOIN_PEAK },
    [JOB_USAGE_GPU_MEMORY_PEAK] = { "memory_peak_bytes", JOIN_PEAK },
    [JOB_USAGE_GPU_MEMORY_TOTAL] = { "memory_total_bytes", JOIN_LATEST },
    [JOB_USAGE_GPU_TRESPASS] = { "trespass_seconds", JOIN_SUM },
    [JOB_USAGE_GPU_IDLE_FOR] = { "idle_for_seconds", JOIN_LATEST },
};

const struct job_usage_field job_usage_rail_fields[JOB_USAGE_RAIL_VALUE_COUNT] = {
    [JOB_USAGE_RAIL_TRANSMIT] = { "transmit_bytes", JOIN_SUM },
    [JOB_USAGE_RAIL_RECEIVE] = { "receive_bytes", JOIN_SUM },
};

struct job_usage *job_usage_new(void)
{
    struct job_usage *usage = g_new0(struct job_usage, 1);
    job_identity_init(&usage->identity);
    set_unknown(usage->values, JOB_USAGE_VALUE_COUNT);
    usage->start = usage->end = usage->first_seen = UNKNOWN;
    usage->gpus = g_array_new(FALSE, FALSE, sizeof(struct job_usage_gpu));
    usage->rails = g_array_new(FALSE, FALSE, sizeof(struct job_usage_rail));
    usage->readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    return usage;
}

static GArray *array_copy(GArray *array)
{
    GArray *copy = g_array_new(FALSE, FALSE, g_array_get_element_size(array));
    return g_array_append_vals(copy, array->data, array->len);
}

struct job_usage *job_usage_copy(const struct job_usage *usage)
{
    struct job_usage *copy = g_new(struct job_usage, 1);
    *copy = *usage;
    copy->scheduler = g_strdup(usage->scheduler);
    copy->node = g_strdup(usage->node);
    job_identity_init(&copy->identity);
    job_identity_merge(&copy->identity, &usage->identity, true);
    copy->gpus = array_copy(usage->gpus);
    copy->rails = array_copy(usage->rails);
    copy->readings = array_copy(usage->readings);
    copy->curve = usage->curve ? g_bytes_ref(usage->curve) : NULL;
    return copy;
}

void job_usage_free(struct job_usage *usage)
{
    if (!usage)
        return;
    g_free(usage->scheduler);
    g_free(usage->node);
    job_identity_clear(&usage->identity);
    g_array_unref(usage->gpus);
    g_array_unref(usage->rails);
    g_array_unref(usage->readings);
    g_bytes_unref(usage->curve);
    g_free(usage);
}

GPtrArray *job_usages_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)job_usage_free);
}

struct job_usage_gpu *job_usage_gpu(struct job_usage *usage, const char *uuid)
{
    for (unsigned i = 0; i < usage->gpus->len; i++)
        if (strcmp(g_array_index(usage->gpus, struct job_usage_gpu, i).uuid, uuid) == 0)
            return &g_array_index(usage->gpus, struct job_usage_gpu, i);
    struct job_usage_gpu gpu = { 0 };
    g_strlcpy(gpu.uuid, uuid, sizeof gpu.uuid);
    set_unknown(gpu.values, JOB_USAGE_GPU_VALUE_COUNT);
    g_array_append_val(usage->gpus, gpu);
    return &g_array_index(usage->gpus, struct job_usage_gpu, usage->gpus->len - 1);
}

struct job_usage_rail *job_usage_rail(struct job_usage *usage, const char *name)
{
    for (unsigned i = 0; i < usage->rails->len; i++)
        if (strcmp(g_array_index(usage->rails, struct job_usage_rail, i).name, name) == 0)
            return &g_array_index(usage->rails, struct job_usage_rail, i);
    struct job_usage_rail rail = { 0 };
    g_strlcpy(rail.name, name, sizeof rail.name);
    set_unknown(rail.values, JOB_USAGE_RAIL_VALUE_COUNT);
    g_array_append_val(usage->rails, rail);
    return &g_array_index(usage->rails, struct job_usage_rail, usage->rails->len - 1);
}

void job_usage_place(struct job_usage *usage, double first_seen)
{
    usage->first_seen = first_seen;
    usage->start = first_seen - known_or(usage->values[JOB_USAGE_BEFORE], 0);
    usage->end = first_seen + known_or(usage->values[JOB_USAGE_WATCHED], 0);
}

/* first_fraction is the first session's fraction of the time of both. */
static double join(double a, double b, enum joining joining, enum job_usage_relation relation,
                   double first_fraction)
{
    switch (joining) {
    case JOIN_SHARE:
        return relation == JOB_USAGE_LATER_SESSION ? job_usage_mean_share(a, b, first_fraction)
                                                   : fmax(a, b);
    case JOIN_LATEST:
        return relation == JOB_USAGE_LATER_SESSION ? known_or(b, a) : fmax(a, b);
    case JOIN_COUNTER:
        return relation == JOB_USAGE_LATER_SESSION ? fmax(a, b) : add_known(a, b);
    case JOIN_PEAK:
        return relation == JOB_USAGE_BESIDE ? add_known(a, b) : fmax(a, b);
    default:
        return add_known(a, b);
    }
}

static void join_all(double *into, const double *from, const struct job_usage_field *fields,
                     int count, enum job_usage_relation relation, double first_fraction)
{
    for (int i = 0; i < count; i++)
        into[i] = join(into[i], from[i], fields[i].joining, relation, first_fraction);
}

static void join_devices(struct job_usage *into, const struct job_usage *from,
                         enum job_usage_relation relation, double first_fraction)
{
    /* Cgroups that run at the same time see the same device over the same seconds. */
    enum job_usage_relation of_device =
        relation == JOB_USAGE_BESIDE ? JOB_USAGE_LATER_CGROUP : relation;
    for (unsigned i = 0; i < from->gpus->len; i++) {
        struct job_usage_gpu later = g_array_index(from->gpus, struct job_usage_gpu, i);
        struct job_usage_gpu *gpu = job_usage_gpu(into, later.uuid);
        double measured =
            fmax(gpu->values[JOB_USAGE_GPU_MEASURED], later.values[JOB_USAGE_GPU_MEASURED]);
        join_all(gpu->values, later.values, job_usage_gpu_fields, JOB_USAGE_GPU_VALUE_COUNT,
                 of_device, first_fraction);
        if (relation == JOB_USAGE_BESIDE)
            gpu->values[JOB_USAGE_GPU_MEASURED] = measured;
        memcpy(later.values, gpu->values, sizeof later.values);
        later.held = MAX(later.held, gpu->held);
        *gpu = later;
    }
    for (unsigned i = 0; i < from->rails->len; i++) {
        const struct job_usage_rail *later = &g_array_index(from->rails, struct job_usage_rail, i);
        struct job_usage_rail *rail = job_usage_rail(into, later->name);
        memcpy(rail->kind, later->kind, sizeof rail->kind);
        join_all(rail->values, later->values, job_usage_rail_fields, JOB_USAGE_RAIL_VALUE_COUNT,
                 of_device, first_fraction);
    }
}

double job_usage_held_beside(const struct job_usage *one, double held,
                             const struct job_usage *other, double more)
{
    /* Older agents send no parent. With those, only jobs from --jobs-under have different
     * parents. */
    bool siblings =
        one->parent == other->parent && (one->parent || g_strcmp0(one->scheduler, "cgroup") != 0);
    return siblings ? fmax(held, more) : add_known(held, more);
}

/* Combines two shares, each a mean over its own cgroup's time, into a mean over the time of
 * both. */
static double share_beside(const struct job_usage *one, double share, const struct job_usage *other,
                           double more)
{
    double own = one->values[JOB_USAGE_WATCHED], others = other->values[JOB_USAGE_WATCHED];
    double overlap = fmin(one->end, other->end) - fmax(one->first_seen, other->first_seen);
    double mean = (share * own + more * others) / (own + others - fmax(overlap, 0));
    return fmax(fmax(share, more), own + others > 0 ? mean : share + more);
}

/* A node divides a GPU among the cgroups that hold it, even if they are one job's. */
static void join_holdings_beside(struct job_usage *into, const struct job_usage *before,
                                 const struct job_usage *from)
{
    const double *own = before->values, *more = from->values;
    double *values = into->values;
    values[JOB_USAGE_CPUS] =
        job_usage_held_beside(before, own[JOB_USAGE_CPUS], from, more[JOB_USAGE_CPUS]);
    if (values[JOB_USAGE_CPUS] > values[JOB_USAGE_NODE_CPUS])
        values[JOB_USAGE_CPUS] = values[JOB_USAGE_NODE_CPUS];
    values[JOB_USAGE_MEMORY_LIMIT] = job_usage_held_beside(before, own[JOB_USAGE_MEMORY_LIMIT],
                                                           from, more[JOB_USAGE_MEMORY_LIMIT]);
    values[JOB_USAGE_GPUS] = share_beside(before, own[JOB_USAGE_GPUS], from, more[JOB_USAGE_GPUS]);
    for (unsigned i = 0; i < from->gpus->len; i++) {
        const struct job_usage_gpu *later = &g_array_index(from->gpus, struct job_usage_gpu, i);
        struct job_usage_gpu *gpu = job_usage_gpu(into, later->uuid);
        /* Joining only appends devices, so those that were there keep their indices. */
        size_t place = (size_t)(gpu - (struct job_usage_gpu *)into->gpus->data);
        if (place >= before->gpus->len)
            continue;
        double share = share_beside(
            before,
            g_array_index(before->gpus, struct job_usage_gpu, place).values[JOB_USAGE_GPU_SHARE],
            from, later->values[JOB_USAGE_GPU_SHARE]);
        if (share > 1)
            values[JOB_USAGE_GPUS] -=
                (share - 1) * known_or(gpu->values[JOB_USAGE_GPU_FRACTION], 1);
        gpu->values[JOB_USAGE_GPU_SHARE] = share > 1 ? 1 : share;
    }
}

void job_usage_join(struct job_usage *into, const struct job_usage *from,
                    enum job_usage_relation relation)
{
    double *values = into->values;
    double overlap = fmin(into->end, from->end) - fmax(into->first_seen, from->first_seen);
    g_autoptr(job_usage_t) before = relation == JOB_USAGE_BESIDE ? job_usage_copy(into) : NULL;
    double first_fraction =
        values[JOB_USAGE_WATCHED] / (values[JOB_USAGE_WATCHED] + from->values[JOB_USAGE_WATCHED]);
    join_all(values, from->values, job_usage_fields, JOB_USAGE_VALUE_COUNT, relation,
             first_fraction);
    join_devices(into, from, relation, first_fraction);
    g_array_append_vals(into->readings, from->readings->data, from->readings->len);
    job_identity_merge(&into->identity, &from->identity, false);
    if (relation == JOB_USAGE_BESIDE) {
        values[JOB_USAGE_WATCHED] -= fmax(overlap, 0);
        join_holdings_beside(into, before, from);
    }
    uint64_t start_flag = (from->start < into->start ? from : into)->flags & JOB_USAGE_UNSEEN_START;
    if (relation == JOB_USAGE_LATER_SESSION)
        start_flag = into->flags & JOB_USAGE_UNSEEN_START;
    /* A later session reads the same kernel peak and makes up for a miss; another cgroup does
     * not. */
    uint64_t missed = relation == JOB_USAGE_LATER_SESSION
                          ? 0
                          : (into->flags | from->flags) & JOB_USAGE_PEAK_MISSED;
    if (relation == JOB_USAGE_LATER_SESSION || from->end >= into->end)
        into->flags = from->flags;
    into->flags |= missed;
    into->flags = (into->flags & ~(uint64_t)JOB_USAGE_UNSEEN_START) | start_flag;
    if (start_flag || relation != JOB_USAGE_LATER_SESSION)
        into->start = fmin(into->start, from->start);
    into->first_seen = fmin(into->first_seen, from->first_seen);
    into->end = fmax(into->end, from->end);
}

struct memory_peak job_usage_memory_peak(const struct job_usage *usage)
{
    const double *values = usage->values;
    double least = values[JOB_USAGE_MEMORY_NEED_PEAK],
           charged = values[JOB_USAGE_MEMORY_CHARGED_PEAK];
    double most = known_or(values[JOB_USAGE_MEMORY_PEAK_MOST], charged);
    double unexplained = charged - values[JOB_USAGE_MEMORY_CACHE_PEAK];
    bool cut_short = usage->flags & (JOB_USAGE_PEAK_MISSED | JOB_USAGE_UNSEEN_END | JOB_USAGE_LOST);
    return (struct memory_peak){ least, fmax(least, unexplained > most ? most : unexplained),
                                 known(most) && !cut_short ? fmax(least, most) : UNKNOWN };
}

double job_usage_idle_now(const struct job_usage *usage, double held, enum series_id series,
                          const char *device)
{
    double busy = UNKNOWN;
    for (unsigned i = 0; i < usage->readings->len; i++) {
        const struct reading *reading = &g_array_index(usage->readings, struct reading, i);
        if (reading->series == series && strcmp(reading->device, device) == 0)
            busy = add_known(busy, reading->value);
    }
    return busy > held ? 0 : held - busy;
}

double job_usage_energy(const struct job_usage *usage)
{
    const double *values = usage->values;
    double joules = fmax(values[JOB_USAGE_ENERGY_NODE],
                         add_known(values[JOB_USAGE_ENERGY_CPU], values[JOB_USAGE_ENERGY_GPU]));
    return joules > 0 ? joules : UNKNOWN; /* 0 means that the meter is stuck */
}
