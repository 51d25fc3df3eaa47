/* How a record's figures follow from its parts and the verdict. The scheduler is the authority on
 * when a job ran and what it held; the parts say what it used. */
#include "model/record.h"

#include <string.h>

#include "model/meter.h"
#include "util/number.h"

/* A scheduler calls a job running for a moment after its last process has gone. */
#define WIND_DOWN_SECONDS 10
/* One folder can go a moment after the next has come. */
#define HANDOVER_SECONDS 1

/* So a job may share a GPU with the next for a moment, and has still held all of it. */
#define WHOLE_SHARE 0.98

#define NODE(record, i) ((const struct part *)(record)->nodes->pdata[i])

static int by_node_and_time(const void *a, const void *b)
{
    const struct part *one = *(void *const *)a, *other = *(void *const *)b;
    return g_strcmp0(one->node, other->node)
               ?: (one->start > other->start) - (one->start < other->start);
}

static void round_shares(struct part *node)
{
    for (unsigned i = 0; i < node->gpus->len; i++) {
        double *values = g_array_index(node->gpus, struct part_gpu, i).values;
        if (!(values[PART_GPU_SHARE] > WHOLE_SHARE))
            continue;
        node->values[PART_GPUS] +=
            known_or(fmax(1 - values[PART_GPU_SHARE], 0) * values[PART_GPU_FRACTION], 0);
        values[PART_GPU_SHARE] = 1;
    }
    /* Advice rounds cards up, so the sum must not be a hair above a whole number. */
    if (fabs(node->values[PART_GPUS] - round(node->values[PART_GPUS])) < 1e-6)
        node->values[PART_GPUS] = round(node->values[PART_GPUS]);
}

static void join_nodes(struct record *record, const GPtrArray *parts)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (unsigned i = 0; parts && i < parts->len; i++)
        g_ptr_array_add(sorted, parts->pdata[i]);
    g_ptr_array_sort(sorted, by_node_and_time);
    struct part *node = NULL;
    for (unsigned i = 0; i < sorted->len; i++) {
        const struct part *part = sorted->pdata[i];
        if (node && g_strcmp0(node->node, part->node) == 0) {
            bool beside = part->start < node->end - HANDOVER_SECONDS;
            part_join(node, part, beside ? PART_BESIDE : PART_LATER_FOLDER);
        } else {
            g_ptr_array_add(record->nodes, node = part_copy(part));
        }
        job_identity_merge(&record->is, &part->is, false);
        record->manager = record->manager ?: g_strdup(part->manager);
    }
    for (unsigned i = 0; i < record->nodes->len; i++)
        round_shares(record->nodes->pdata[i]);
}

static void name_nodes(struct record *record, const GPtrArray *given)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < record->nodes->len; i++) {
        const char *name = NODE(record, i)->node ?: "";
        g_ptr_array_add(record->node_names, g_strdup(name));
        g_hash_table_add(seen, g_strndup(name, strcspn(name, ".")));
    }
    double count = fmax(record->is.nodes, given ? given->len : 0);
    /* With every node seen, any other name is the scheduler's alias for one of them. */
    for (unsigned i = 0; given && record->nodes->len < count && i < given->len; i++) {
        const char *name = given->pdata[i];
        if (g_hash_table_add(seen, g_strndup(name, strcspn(name, "."))))
            g_ptr_array_add(record->node_names, g_strdup(name));
    }
    count = fmax(count, record->nodes->len);
    record->values[RECORD_NODES] = count > 0 ? count : UNKNOWN;
    record->values[RECORD_NODES_SEEN] = record->nodes->len;
}

/* Returns the end, or the latest moment at which the job is known to have been running. */
static double set_times(struct record *record, const GPtrArray *parts,
                        const struct verdict *verdict)
{
    double start = UNKNOWN, end = UNKNOWN, suspended = 0;
    bool running = false, lost = false;
    for (unsigned i = 0; parts && i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        start = fmin(start, part->start);
        end = fmax(end, part->end);
        running |= !(part->flags & PART_CLOSED);
        lost |= (part->flags & PART_LOST) != 0;
    }
    const char *state = running ? STATE_RUNNING : lost ? STATE_LOST : STATE_ENDED;
    if (verdict) {
        const double *said = verdict->values;
        start = known_or(said[VERDICT_START], start);
        suspended = known_or(said[VERDICT_SUSPENDED], 0);
        if (known(said[VERDICT_END])) {
            end = said[VERDICT_END];
            state = verdict->state ?: STATE_ENDED;
        } else if (!running && !(said[VERDICT_ASKED] < end + WIND_DOWN_SECONDS)) {
            end = said[VERDICT_ASKED];
            state = verdict->state ?: state;
        }
        record->values[RECORD_EXIT_CODE] = said[VERDICT_EXIT_CODE];
        record->values[RECORD_SIGNAL] = said[VERDICT_SIGNAL];
    }
    end = fmax(start, end);
    record->state = g_strdup(state);
    record->values[RECORD_START] = start;
    record->values[RECORD_END] = record_is_running(record) ? UNKNOWN : end;
    record->values[RECORD_WALL] = fmax(end - start - suspended, 0);
    record->values[RECORD_TIME_LIMIT] = record->is.time_limit;
    return end;
}

static bool has_unseen_end(const struct record *record)
{
    bool unseen = false;
    for (unsigned i = 0; i < record->nodes->len; i++)
        unseen |= (NODE(record, i)->flags & (PART_UNSEEN_END | PART_LOST)) != 0;
    return unseen &&
           (strcmp(record->state, STATE_ENDED) == 0 || strcmp(record->state, STATE_LOST) == 0);
}

static double part_of(double seconds, double span)
{
    return span > 0 ? CLAMP(seconds / span, 0, 1) : 0;
}

/* The part of the run after a node's last sight of it, if that was not its end there. */
static double unseen_tail(const struct record *record, const struct part *node, double end)
{
    bool current = !(node->flags & PART_CLOSED) && record_is_running(record);
    if (current || node->flags & PART_ENDED)
        return 0;
    return part_of(end - node->end, end - record->values[RECORD_START]);
}

static double coverage(const struct record *record, const GPtrArray *parts, double end)
{
    double start = record->values[RECORD_START], seen = 0;
    for (unsigned i = 0; i < record->nodes->len; i++) {
        const struct part *node = NODE(record, i);
        seen += 1 - unseen_tail(record, node, end);
        if (node->flags & PART_UNSEEN_START)
            seen -= part_of(node->first_seen - start, end - start);
    }
    for (unsigned i = 0; parts && i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        double between_watches = part->end - part->first_seen - part->values[PART_WATCHED];
        seen -= part_of(known_or(between_watches, 0), end - start);
    }
    return part_of(seen, record->values[RECORD_NODES]);
}

/* Unknown unless every node of the job knows the value. */
static double whole_sum(const struct record *record, enum part_value value)
{
    double sum = record->nodes->len && !record_is_partial(record) ? 0 : UNKNOWN;
    for (unsigned i = 0; i < record->nodes->len; i++)
        sum += NODE(record, i)->values[value];
    return sum;
}

static double known_sum(const struct record *record, enum part_value value)
{
    double sum = UNKNOWN;
    for (unsigned i = 0; i < record->nodes->len; i++)
        sum = add_known(sum, NODE(record, i)->values[value]);
    return sum;
}

static void set_sums(struct record *record)
{
    static const struct {
        enum record_value to;
        enum part_value from;
    } sums[] = {
        { RECORD_CPU_SECONDS, PART_CPU_SECONDS },
        { RECORD_CPU_USER, PART_CPU_USER },
        { RECORD_CPU_SYSTEM, PART_CPU_SYSTEM },
        { RECORD_CPU_THROTTLED, PART_CPU_THROTTLED },
        { RECORD_SWAP_PEAK, PART_SWAP_PEAK },
        { RECORD_OOM_KILLS, PART_OOM_KILLS },
        { RECORD_DISK_READ, PART_DISK_READ },
        { RECORD_DISK_WRITTEN, PART_DISK_WRITTEN },
        { RECORD_IO_READ, PART_IO_READ },
        { RECORD_IO_WRITTEN, PART_IO_WRITTEN },
        { RECORD_PRESSURE_CPU, PART_PRESSURE_CPU },
        { RECORD_PRESSURE_IO, PART_PRESSURE_IO },
        { RECORD_PRESSURE_MEMORY, PART_PRESSURE_MEMORY },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++)
        record->values[sums[i].to] = known_sum(record, sums[i].from);
}

/* What the node's folders left of this amount in their latest samples. */
static double idle_now(const struct part *node, double held, enum series_id series,
                       const char *device)
{
    double busy = UNKNOWN;
    for (unsigned i = 0; i < node->readings->len; i++) {
        const struct reading *reading = &g_array_index(node->readings, struct reading, i);
        if (reading->series == series && strcmp(reading->device, device) == 0)
            busy = add_known(busy, reading->value);
    }
    return busy > held ? 0 : held - busy;
}

static void set_cpu(struct record *record, double granted, double end)
{
    double *values = record->values;
    double seen_cpus = known_sum(record, PART_CPUS), wall = values[RECORD_WALL];
    double cpus = values[RECORD_CPUS] = known_or(granted, seen_cpus);
    double scale = known(granted) ? granted / whole_sum(record, PART_CPUS) : 1;
    double measured_cpus = UNKNOWN, used = 0, longest = 0;
    for (unsigned i = 0; i < record->nodes->len; i++) {
        const struct part *node = NODE(record, i);
        double seconds = node->values[PART_CPU_SECONDS];
        double held = known_or(node->values[PART_CPUS] * scale, granted / values[RECORD_NODES]);
        double busy = seconds / (node->end - node->start);
        values[RECORD_NODE_CPUS_BUSY] =
            fmax(values[RECORD_NODE_CPUS_BUSY], known_or(busy, UNKNOWN));
        values[RECORD_NODE_CPU_PEAK] =
            fmax(values[RECORD_NODE_CPU_PEAK], node->values[PART_CPU_PEAK]);
        if (record_is_running(record))
            values[RECORD_CPUS_IDLE_NOW] =
                add_known(values[RECORD_CPUS_IDLE_NOW], idle_now(node, held, SERIES_CPUS_BUSY, ""));
        if (!known(seconds) || !known(held))
            continue;
        measured_cpus = add_known(measured_cpus, held * (1 - unseen_tail(record, node, end)));
        used += seconds;
        longest = fmax(longest, node->end - node->start);
    }
    values[RECORD_CPU_HELD] = cpus * wall;
    values[RECORD_CPU_MEASURED] = measured_cpus * wall;
    /* Schedulers count whole seconds, which for a short job can be fewer than it ran. */
    double span = wall < longest && longest - wall < WIND_DOWN_SECONDS ? longest : wall;
    values[RECORD_CPU_EFFICIENCY] = known_or(used / (measured_cpus * span), UNKNOWN);
    double waste = values[RECORD_CPU_MEASURED] - used;
    values[RECORD_CPU_WASTE] = waste < 0 ? 0 : waste;
}

static void set_memory(struct record *record, double granted)
{
    double *values = record->values;
    double most = record->nodes->len ? 0 : UNKNOWN, node_most = 0;
    for (unsigned i = 0; i < record->nodes->len; i++) {
        struct memory_peak peak = part_memory_peak(NODE(record, i));
        values[RECORD_MEMORY_PEAK] = add_known(values[RECORD_MEMORY_PEAK], peak.likely);
        values[RECORD_MEMORY_PEAK_LEAST] = add_known(values[RECORD_MEMORY_PEAK_LEAST], peak.least);
        values[RECORD_NODE_MEMORY_PEAK] = fmax(values[RECORD_NODE_MEMORY_PEAK], peak.likely);
        values[RECORD_NODE_MEMORY_PEAK_LEAST] =
            fmax(values[RECORD_NODE_MEMORY_PEAK_LEAST], peak.least);
        most += peak.most;
        node_most = fmax(node_most, peak.most);
    }
    /* One node without a bound leaves the job without one. */
    values[RECORD_MEMORY_PEAK_MOST] = most;
    values[RECORD_NODE_MEMORY_PEAK_MOST] = known(most) ? node_most : UNKNOWN;
    /* The limit goes with the peak, so it covers the same nodes. */
    double limit = record->nodes->len ? 0 : UNKNOWN;
    for (unsigned i = 0; i < record->nodes->len; i++)
        limit += NODE(record, i)->values[PART_MEMORY_LIMIT];
    if (record->nodes->len)
        granted *= record->nodes->len / values[RECORD_NODES];
    values[RECORD_MEMORY_LIMIT] = known_or(limit, granted > 0 ? granted : UNKNOWN);
    values[RECORD_MEMORY_EFFICIENCY] =
        known_or(values[RECORD_MEMORY_PEAK] / values[RECORD_MEMORY_LIMIT], UNKNOWN);
}

struct gpu_sums {
    double device_seconds;
    bool in_parts; /* it holds a slice or a share of a card */
};

static void add_gpu(struct record *record, const struct part *node, const struct part_gpu *gpu,
                    struct gpu_sums *sums)
{
    double *values = record->values, utilization = part_gpu_utilization(gpu);
    double fraction = known_or(gpu->values[PART_GPU_FRACTION], 1);
    double cards = fraction * known_or(gpu->values[PART_GPU_SHARE], 1);
    sums->in_parts |= cards < 1;
    if (!record->gpu_model && *gpu->model)
        record->gpu_model = g_strdup(gpu->model);
    values[RECORD_GPU_MEMORY_PEAK] =
        fmax(values[RECORD_GPU_MEMORY_PEAK], gpu->values[PART_GPU_MEMORY_PEAK]);
    if (record_is_running(record)) {
        double idle =
            idle_now(node, gpu->values[PART_GPU_SHARE], SERIES_GPU_UTILIZATION, gpu->label);
        values[RECORD_GPUS_IDLE_NOW] = add_known(values[RECORD_GPUS_IDLE_NOW], fraction * idle);
    }
    if (!known(utilization))
        return;
    double measured = gpu->values[PART_GPU_MEASURED], busy = gpu->values[PART_GPU_BUSY];
    sums->device_seconds += fraction * measured;
    values[RECORD_GPU_MEASURED] = add_known(values[RECORD_GPU_MEASURED], cards * measured);
    values[RECORD_GPU_SECONDS] = add_known(values[RECORD_GPU_SECONDS], fraction * busy);
    values[RECORD_GPUS_USED] = add_known(values[RECORD_GPUS_USED], busy > 0);
    values[RECORD_GPU_UTILIZATION_BEST] = fmax(values[RECORD_GPU_UTILIZATION_BEST], utilization);
}

static void set_gpus(struct record *record, const struct verdict *verdict)
{
    double *values = record->values;
    struct gpu_sums sums = { 0 };
    for (unsigned i = 0; i < record->nodes->len; i++) {
        const GArray *gpus = NODE(record, i)->gpus;
        for (unsigned g = 0; g < gpus->len; g++)
            if (g_array_index(gpus, struct part_gpu, g).held != HELD_NO)
                add_gpu(record, NODE(record, i), &g_array_index(gpus, struct part_gpu, g), &sums);
    }
    /* A scheduler may not account for GPUs at all, and may count a slice as a whole one; a job's
     * owner can hide GPUs from its environment. */
    double seen = whole_sum(record, PART_GPUS);
    if (!sums.in_parts || !known(seen))
        seen =
            fmax(known_sum(record, PART_GPUS), verdict ? verdict->values[VERDICT_GPUS] : UNKNOWN);
    if (!record->gpu_model && verdict)
        record->gpu_model = g_strdup(verdict->gpu_model);
    values[RECORD_GPUS] = seen;
    values[RECORD_GPU_HELD] = seen * values[RECORD_WALL];
    values[RECORD_GPU_UTILIZATION] = values[RECORD_GPU_SECONDS] / sums.device_seconds;
    double waste = values[RECORD_GPU_MEASURED] - values[RECORD_GPU_SECONDS];
    values[RECORD_GPU_WASTE] = waste < 0 ? 0 : waste;
}

static const char *energy_covers(const struct part *node)
{
    const double *values = node->values;
    if (!known(part_energy(node)))
        return NULL;
    if (known(values[PART_ENERGY_NODE]) &&
        !meter_reads_low(values[PART_ENERGY_NODE], part_energy(node)))
        return "node";
    if (known(values[PART_ENERGY_CPU]))
        return known(values[PART_ENERGY_GPU]) ? "cpu+gpu" : "cpu";
    return "gpu";
}

static void set_energy_and_traffic(struct record *record)
{
    double *values = record->values;
    for (unsigned i = 0; i < record->nodes->len; i++) {
        const struct part *node = NODE(record, i);
        values[RECORD_ENERGY] = add_known(values[RECORD_ENERGY], part_energy(node));
        record->energy_estimated |= node->values[PART_ENERGY_ESTIMATED] > 0;
        record_cover_energy(record, energy_covers(node));
        for (unsigned r = 0; r < node->rails->len; r++) {
            const double *bytes = g_array_index(node->rails, struct part_rail, r).values;
            values[RECORD_TRANSMIT] = add_known(values[RECORD_TRANSMIT], bytes[PART_RAIL_TRANSMIT]);
            values[RECORD_RECEIVE] = add_known(values[RECORD_RECEIVE], bytes[PART_RAIL_RECEIVE]);
        }
    }
}

struct record *record_build(const GPtrArray *parts, const struct verdict *verdict)
{
    struct record *record = record_new();
    record->run = 1;
    join_nodes(record, parts);
    if (verdict) {
        /* An agent's --cluster is meant to replace the scheduler's name. */
        char *cluster = g_steal_pointer(&record->is.cluster);
        /* A job that was submitted from an array's element inherits its variables. */
        g_clear_pointer(&record->is.array_id, g_free);
        record->is.array_index = UNKNOWN;
        job_identity_merge(&record->is, &verdict->is, true);
        if (cluster) {
            g_free(record->is.cluster);
            record->is.cluster = cluster;
        }
        record->manager = record->manager ?: g_strdup(verdict->manager);
    }
    name_nodes(record, verdict ? verdict->host_names : NULL);
    double end = set_times(record, parts, verdict);
    record->end_unseen = has_unseen_end(record);
    record->values[RECORD_COVERAGE] = coverage(record, parts, end);
    set_sums(record);
    set_cpu(record, verdict ? verdict->values[VERDICT_CPUS] : UNKNOWN, end);
    set_memory(record, verdict ? verdict->values[VERDICT_MEMORY] : UNKNOWN);
    set_gpus(record, verdict);
    set_energy_and_traffic(record);
    return record;
}
