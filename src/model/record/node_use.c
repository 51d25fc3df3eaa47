#include "model/record/node_use.h"

#include "util/foreach.h"
#include "util/number.h"

const char *const use_names[USE_COUNT] = { "cpu", "memory", "gpu" };

static void node_use_clear(void *use)
{
    g_free(((struct node_use *)use)->name);
}

GArray *node_uses_new(void)
{
    GArray *uses = g_array_new(FALSE, TRUE, sizeof(struct node_use));
    g_array_set_clear_func(uses, node_use_clear);
    return uses;
}

double node_memory_use(const struct record *record, const struct job_usage *node)
{
    double limit = known_or(node->values[JOB_MEMORY_LIMIT],
                            record->values[JOB_MEMORY_LIMIT] / record->nodes->len);
    return known_or(job_usage_memory_peak(node).likely / limit, UNKNOWN);
}

/* As the record's gpu_utilization is for all nodes. */
static double gpu_use(const struct job_usage *node)
{
    double busy = 0, measured = 0;
    ITEMS_FOREACH (gpu, &node->gpus) {
        if (gpu->held == HELD_NO || !known(job_usage_gpu_utilization(gpu)))
            continue;
        double fraction = known_or(gpu->values[JOB_GPU_FRACTION], 1);
        busy += fraction * gpu->values[JOB_GPU_BUSY];
        measured += fraction * gpu->values[JOB_GPU_MEASURED];
    }
    return busy / measured;
}

GArray *node_uses_of(const struct record *record)
{
    GArray *uses = node_uses_new();
    for (unsigned i = 0; i < record->node_names->len; i++) {
        struct node_use use = { g_strdup(record->node_names->pdata[i]), i, i < record->nodes->len,
                                .oom_kills = UNKNOWN };
        set_unknown(use.uses, USE_COUNT);
        if (use.seen) {
            const struct job_usage *node = record->nodes->pdata[i];
            double held = node->values[JOB_CPUS] * (node->end - node->start);
            use.uses[USE_CPU] = known_or(node->values[JOB_CPU_SECONDS] / held, UNKNOWN);
            use.uses[USE_MEMORY] = node_memory_use(record, node);
            use.uses[USE_GPU] = gpu_use(node);
            use.oom_kills = node->values[JOB_OOM_KILLS];
        }
        g_array_append_val(uses, use);
    }
    return uses;
}

struct node_extremes node_extremes_of(const GArray *uses)
{
    struct node_extremes found = { 0 };
    ELEMENTS_FOREACH (const struct node_use, node, uses) {
        for (int u = 0; u < USE_COUNT; u++) {
            if (!known(node->uses[u]))
                continue;
            if (!found.least[u] || node->uses[u] < found.least[u]->uses[u])
                found.least[u] = node;
            if (!found.most[u] || node->uses[u] > found.most[u]->uses[u])
                found.most[u] = node;
        }
        found.out_of_memory_count += node->oom_kills > 0;
        if (node->oom_kills > (found.out_of_memory ? found.out_of_memory->oom_kills : 0))
            found.out_of_memory = node;
    }
    return found;
}

struct order {
    enum use by;
    int sign;
};

static double key_of(const struct node_use *node, const struct order *order)
{
    if (order->by == USE_COUNT)
        return order->sign * (double)node->place;
    if (order->by == USE_MEMORY && node->oom_kills > 0)
        return -order->sign * G_MAXDOUBLE;
    return known_or(-order->sign * node->uses[order->by], INFINITY);
}

static int by_key(const void *a, const void *b, void *order)
{
    return compare_numbers(key_of(*(void *const *)a, order), key_of(*(void *const *)b, order));
}

GPtrArray *node_uses_sorted(const GArray *uses, enum use by, bool reversed)
{
    GPtrArray *sorted = g_ptr_array_sized_new(uses->len);
    ELEMENTS_FOREACH (struct node_use, node, uses)
        if (node->seen)
            g_ptr_array_add(sorted, node);
    /* The sort is stable, so equals stay in the order of their names. */
    g_ptr_array_sort_with_data(sorted, by_key, &(struct order){ by, reversed ? -1 : 1 });
    return sorted;
}
