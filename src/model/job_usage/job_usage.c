#include "model/job_usage/job_usage.h"

#include <string.h>

#include "util/number.h"

const struct part_field part_fields[PART_VALUE_COUNT] = {
    [PART_WATCHED] = { "watched_seconds", JOIN_SUM },
    [PART_BEFORE] = { NULL, JOIN_LATEST },
    [PART_CPUS] = { "cpus", JOIN_LATEST },
    [PART_GPUS] = { "gpus", JOIN_SHARE },
    [PART_MEMORY_LIMIT] = { "memory_limit_bytes", JOIN_LATEST },
    [PART_NODE_CPUS] = { "node_cpus", JOIN_LATEST },
    [PART_NODE_MEMORY] = { "node_memory_bytes", JOIN_LATEST },
    [PART_THREADS_PER_CORE] = { "threads_per_core", JOIN_LATEST },
    [PART_CPU_SECONDS] = { "cpu_seconds", JOIN_COUNTER },
    [PART_CPU_USER] = { "cpu_user_seconds", JOIN_COUNTER },
    [PART_CPU_SYSTEM] = { "cpu_system_seconds", JOIN_COUNTER },
    [PART_CPU_THROTTLED] = { "cpu_throttled_seconds", JOIN_COUNTER },
    [PART_CPU_PEAK] = { "cpus_busy_peak", JOIN_PEAK },
    [PART_MEMORY_NEED_PEAK] = { "memory_need_peak_bytes", JOIN_PEAK },
    [PART_MEMORY_CACHE_PEAK] = { "memory_cache_peak_bytes", JOIN_PEAK },
    [PART_MEMORY_CHARGED_PEAK] = { "memory_charged_peak_bytes", JOIN_PEAK },
    [PART_SWAP_PEAK] = { "swap_peak_bytes", JOIN_PEAK },
    [PART_OOM_KILLS] = { "oom_kills", JOIN_COUNTER },
    [PART_TASKS_PEAK] = { "tasks_peak", JOIN_PEAK },
    [PART_DISK_READ] = { "disk_read_bytes", JOIN_COUNTER },
    [PART_DISK_WRITTEN] = { "disk_written_bytes", JOIN_COUNTER },
    [PART_IO_READ] = { "io_read_bytes", JOIN_SUM },
    [PART_IO_WRITTEN] = { "io_written_bytes", JOIN_SUM },
    [PART_PRESSURE_CPU] = { "cpu_pressure_seconds", JOIN_COUNTER },
    [PART_PRESSURE_MEMORY] = { "memory_pressure_seconds", JOIN_COUNTER },
    [PART_PRESSURE_IO] = { "io_pressure_seconds", JOIN_COUNTER },
    [PART_ENERGY_CPU] = { "rapl_energy_joules", JOIN_SUM },
    [PART_ENERGY_GPU] = { "gpu_energy_joules", JOIN_SUM },
    [PART_ENERGY_NODE] = { "node_energy_joules", JOIN_SUM },
    [PART_ENERGY_ESTIMATED] = { NULL, JOIN_PEAK },
    [PART_ALONE] = { "alone_seconds", JOIN_SUM },
    [PART_MEMORY_PEAK_MOST] = { NULL, JOIN_PEAK },
    [PART_NODE_GPUS] = { NULL, JOIN_LATEST },
    [PART_GPUS_CONFIRMED] = { NULL, JOIN_PEAK },
};

const struct part_field part_gpu_fields[PART_GPU_VALUE_COUNT] = {
    [PART_GPU_SHARE] = { "share", JOIN_SHARE },
    [PART_GPU_FRACTION] = { "fraction", JOIN_LATEST },
    [PART_GPU_MEASURED] = { "measured_seconds", JOIN_SUM },
    [PART_GPU_BUSY] = { "busy_seconds", JOIN_SUM },
    [PART_GPU_UTILIZATION_PEAK] = { "utilization_peak", JOIN_PEAK },
    [PART_GPU_MEMORY_PEAK] = { "memory_peak_bytes", JOIN_PEAK },
    [PART_GPU_MEMORY_TOTAL] = { "memory_total_bytes", JOIN_LATEST },
    [PART_GPU_TRESPASS] = { "trespass_seconds", JOIN_SUM },
    [PART_GPU_IDLE_FOR] = { "idle_for_seconds", JOIN_LATEST },
};

const struct part_field part_rail_fields[PART_RAIL_VALUE_COUNT] = {
    [PART_RAIL_TRANSMIT] = { "transmit_bytes", JOIN_SUM },
    [PART_RAIL_RECEIVE] = { "receive_bytes", JOIN_SUM },
};

struct part *part_new(void)
{
    struct part *part = g_new0(struct part, 1);
    job_identity_init(&part->is);
    set_unknown(part->values, PART_VALUE_COUNT);
    part->start = part->end = part->first_seen = UNKNOWN;
    part->gpus = g_array_new(FALSE, FALSE, sizeof(struct part_gpu));
    part->rails = g_array_new(FALSE, FALSE, sizeof(struct part_rail));
    part->readings = g_array_new(FALSE, FALSE, sizeof(struct reading));
    return part;
}

static GArray *array_copy(GArray *array)
{
    GArray *copy = g_array_new(FALSE, FALSE, g_array_get_element_size(array));
    return g_array_append_vals(copy, array->data, array->len);
}

struct part *part_copy(const struct part *part)
{
    struct part *copy = g_new(struct part, 1);
    *copy = *part;
    copy->manager = g_strdup(part->manager);
    copy->node = g_strdup(part->node);
    job_identity_init(&copy->is);
    job_identity_merge(&copy->is, &part->is, true);
    copy->gpus = array_copy(part->gpus);
    copy->rails = array_copy(part->rails);
    copy->readings = array_copy(part->readings);
    copy->curve = part->curve ? g_bytes_ref(part->curve) : NULL;
    return copy;
}

void part_free(struct part *part)
{
    if (!part)
        return;
    g_free(part->manager);
    g_free(part->node);
    job_identity_clear(&part->is);
    g_array_unref(part->gpus);
    g_array_unref(part->rails);
    g_array_unref(part->readings);
    g_bytes_unref(part->curve);
    g_free(part);
}

GPtrArray *parts_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)part_free);
}

struct part_gpu *part_gpu(struct part *part, const char *uuid)
{
    for (unsigned i = 0; i < part->gpus->len; i++)
        if (strcmp(g_array_index(part->gpus, struct part_gpu, i).uuid, uuid) == 0)
            return &g_array_index(part->gpus, struct part_gpu, i);
    struct part_gpu gpu = { 0 };
    g_strlcpy(gpu.uuid, uuid, sizeof gpu.uuid);
    set_unknown(gpu.values, PART_GPU_VALUE_COUNT);
    g_array_append_val(part->gpus, gpu);
    return &g_array_index(part->gpus, struct part_gpu, part->gpus->len - 1);
}

struct part_rail *part_rail(struct part *part, const char *name)
{
    for (unsigned i = 0; i < part->rails->len; i++)
        if (strcmp(g_array_index(part->rails, struct part_rail, i).name, name) == 0)
            return &g_array_index(part->rails, struct part_rail, i);
    struct part_rail rail = { 0 };
    g_strlcpy(rail.name, name, sizeof rail.name);
    set_unknown(rail.values, PART_RAIL_VALUE_COUNT);
    g_array_append_val(part->rails, rail);
    return &g_array_index(part->rails, struct part_rail, part->rails->len - 1);
}

void part_place(struct part *part, double first_seen)
{
    part->first_seen = first_seen;
    part->start = first_seen - known_or(part->values[PART_BEFORE], 0);
    part->end = first_seen + known_or(part->values[PART_WATCHED], 0);
}

/* first_part is how much of the time of both watches was the first one's. */
static double join(double a, double b, enum joining joining, enum part_relation relation,
                   double first_part)
{
    switch (joining) {
    case JOIN_SHARE:
        return relation == PART_LATER_WATCH ? part_mean_share(a, b, first_part) : fmax(a, b);
    case JOIN_LATEST:
        return relation == PART_LATER_WATCH ? known_or(b, a) : fmax(a, b);
    case JOIN_COUNTER:
        return relation == PART_LATER_WATCH ? fmax(a, b) : add_known(a, b);
    case JOIN_PEAK:
        return relation == PART_BESIDE ? add_known(a, b) : fmax(a, b);
    default:
        return add_known(a, b);
    }
}

static void join_all(double *into, const double *from, const struct part_field *fields, int count,
                     enum part_relation relation, double first_part)
{
    for (int i = 0; i < count; i++)
        into[i] = join(into[i], from[i], fields[i].joining, relation, first_part);
}

static void join_devices(struct part *into, const struct part *from, enum part_relation relation,
                         double first_part)
{
    /* Folders side by side see the same device over the same seconds. */
    enum part_relation of_device = relation == PART_BESIDE ? PART_LATER_FOLDER : relation;
    for (unsigned i = 0; i < from->gpus->len; i++) {
        struct part_gpu later = g_array_index(from->gpus, struct part_gpu, i);
        struct part_gpu *gpu = part_gpu(into, later.uuid);
        double measured = fmax(gpu->values[PART_GPU_MEASURED], later.values[PART_GPU_MEASURED]);
        join_all(gpu->values, later.values, part_gpu_fields, PART_GPU_VALUE_COUNT, of_device,
                 first_part);
        if (relation == PART_BESIDE)
            gpu->values[PART_GPU_MEASURED] = measured;
        memcpy(later.values, gpu->values, sizeof later.values);
        later.held = MAX(later.held, gpu->held);
        *gpu = later;
    }
    for (unsigned i = 0; i < from->rails->len; i++) {
        const struct part_rail *later = &g_array_index(from->rails, struct part_rail, i);
        struct part_rail *rail = part_rail(into, later->name);
        memcpy(rail->kind, later->kind, sizeof rail->kind);
        join_all(rail->values, later->values, part_rail_fields, PART_RAIL_VALUE_COUNT, of_device,
                 first_part);
    }
}

double part_held_beside(const struct part *one, double held, const struct part *other, double more)
{
    /* Older agents name no parent. Of their jobs, only those of --jobs-under have several. */
    bool siblings =
        one->parent == other->parent && (one->parent || g_strcmp0(one->manager, "cgroup") != 0);
    return siblings ? fmax(held, more) : add_known(held, more);
}

/* The mean over the time of both, of two shares that are each a mean over its own part's time. */
static double share_beside(const struct part *one, double share, const struct part *other,
                           double more)
{
    double own = one->values[PART_WATCHED], others = other->values[PART_WATCHED];
    double overlap = fmin(one->end, other->end) - fmax(one->first_seen, other->first_seen);
    double mean = (share * own + more * others) / (own + others - fmax(overlap, 0));
    return fmax(fmax(share, more), own + others > 0 ? mean : share + more);
}

/* A node divides a GPU among the cgroups that hold it, even if they are one job's. */
static void join_holdings_beside(struct part *into, const struct part *before,
                                 const struct part *from)
{
    const double *own = before->values, *more = from->values;
    double *values = into->values;
    values[PART_CPUS] = part_held_beside(before, own[PART_CPUS], from, more[PART_CPUS]);
    if (values[PART_CPUS] > values[PART_NODE_CPUS])
        values[PART_CPUS] = values[PART_NODE_CPUS];
    values[PART_MEMORY_LIMIT] =
        part_held_beside(before, own[PART_MEMORY_LIMIT], from, more[PART_MEMORY_LIMIT]);
    values[PART_GPUS] = share_beside(before, own[PART_GPUS], from, more[PART_GPUS]);
    for (unsigned i = 0; i < from->gpus->len; i++) {
        const struct part_gpu *later = &g_array_index(from->gpus, struct part_gpu, i);
        struct part_gpu *gpu = part_gpu(into, later->uuid);
        /* Joining keeps the places of the devices that were there. */
        size_t place = (size_t)(gpu - (struct part_gpu *)into->gpus->data);
        if (place >= before->gpus->len)
            continue;
        double share = share_beside(
            before, g_array_index(before->gpus, struct part_gpu, place).values[PART_GPU_SHARE],
            from, later->values[PART_GPU_SHARE]);
        if (share > 1)
            values[PART_GPUS] -= (share - 1) * known_or(gpu->values[PART_GPU_FRACTION], 1);
        gpu->values[PART_GPU_SHARE] = share > 1 ? 1 : share;
    }
}

void part_join(struct part *into, const struct part *from, enum part_relation relation)
{
    double *values = into->values;
    double overlap = fmin(into->end, from->end) - fmax(into->first_seen, from->first_seen);
    g_autoptr(part_t) before = relation == PART_BESIDE ? part_copy(into) : NULL;
    double first_part = values[PART_WATCHED] / (values[PART_WATCHED] + from->values[PART_WATCHED]);
    join_all(values, from->values, part_fields, PART_VALUE_COUNT, relation, first_part);
    join_devices(into, from, relation, first_part);
    g_array_append_vals(into->readings, from->readings->data, from->readings->len);
    job_identity_merge(&into->is, &from->is, false);
    if (relation == PART_BESIDE) {
        values[PART_WATCHED] -= fmax(overlap, 0);
        join_holdings_beside(into, before, from);
    }
    uint64_t start_flag = (from->start < into->start ? from : into)->flags & PART_UNSEEN_START;
    if (relation == PART_LATER_WATCH)
        start_flag = into->flags & PART_UNSEEN_START;
    /* A later watch reads the same kernel's peak, and another cgroup has its own. */
    uint64_t missed =
        relation == PART_LATER_WATCH ? 0 : (into->flags | from->flags) & PART_PEAK_MISSED;
    if (relation == PART_LATER_WATCH || from->end >= into->end)
        into->flags = from->flags;
    into->flags |= missed;
    into->flags = (into->flags & ~(uint64_t)PART_UNSEEN_START) | start_flag;
    if (start_flag || relation != PART_LATER_WATCH)
        into->start = fmin(into->start, from->start);
    into->first_seen = fmin(into->first_seen, from->first_seen);
    into->end = fmax(into->end, from->end);
}

struct memory_peak part_memory_peak(const struct part *part)
{
    const double *values = part->values;
    double least = values[PART_MEMORY_NEED_PEAK], charged = values[PART_MEMORY_CHARGED_PEAK];
    double most = known_or(values[PART_MEMORY_PEAK_MOST], charged);
    double unexplained = charged - values[PART_MEMORY_CACHE_PEAK];
    bool cut_short = part->flags & (PART_PEAK_MISSED | PART_UNSEEN_END | PART_LOST);
    return (struct memory_peak){ least, fmax(least, unexplained > most ? most : unexplained),
                                 known(most) && !cut_short ? fmax(least, most) : UNKNOWN };
}

double part_idle_now(const struct part *part, double held, enum series_id series,
                     const char *device)
{
    double busy = UNKNOWN;
    for (unsigned i = 0; i < part->readings->len; i++) {
        const struct reading *reading = &g_array_index(part->readings, struct reading, i);
        if (reading->series == series && strcmp(reading->device, device) == 0)
            busy = add_known(busy, reading->value);
    }
    return busy > held ? 0 : held - busy;
}

double part_energy(const struct part *part)
{
    const double *values = part->values;
    double joules =
        fmax(values[PART_ENERGY_NODE], add_known(values[PART_ENERGY_CPU], values[PART_ENERGY_GPU]));
    return joules > 0 ? joules : UNKNOWN; /* only a meter that stands still gives none */
}
