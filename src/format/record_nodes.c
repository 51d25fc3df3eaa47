#include "format/record_nodes.h"

#include "format/metrics_json.h"

static void put_holding(json_t *object, const struct item *gpu)
{
    json_put(object, "kind",
             json_text(gpu->kind <= GPU_KIND_SHARD ? gpu_kind_name(gpu->kind) : NULL));
    json_put(object, "held",
             gpu->held == HELD_UNKNOWN ? json_null() : json_boolean(gpu->held == HELD_YES));
    json_put(object, "utilization", json_measure(job_usage_gpu_utilization(gpu)));
}

static json_t *list_json(const struct items *items)
{
    json_t *list = json_array();
    ITEMS_FOREACH (item, items) {
        json_t *object = item_json(items->scope, item);
        if (items->scope == &job_gpu_scope)
            put_holding(object, item);
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *node_json(const struct job_usage *node, const struct node_use *use)
{
    json_t *object = json_object();
    json_put(object, "node", json_text(node->node));
    json_put(object, "start", json_measure(node->start));
    json_put(object, "end", json_measure(node->end));
    json_put(object, "cpu_efficiency", json_measure(use->uses[USE_CPU]));
    json_put(object, "memory_efficiency", json_measure(use->uses[USE_MEMORY]));
    json_put(object, "gpu_utilization", json_measure(use->uses[USE_GPU]));
    metrics_put(object, &job_scope, node->values);
    struct memory_peak peak = job_usage_memory_peak(node);
    json_put(object, "memory_peak_bytes", json_measure(peak.likely));
    json_put(object, job_metrics[JOB_MEMORY_PEAK_MOST].node, json_measure(peak.most));
    json_put(object, "energy_joules", json_measure(job_usage_energy(node)));
    for (int l = 0; l < JOB_USAGE_LIST_COUNT; l++)
        json_put(object, node->lists[l].scope->list, list_json(&node->lists[l]));
    return object;
}

struct job_usage *record_nodes_copy(const struct node_use *node, const void *source)
{
    return job_usage_copy(((const struct record *)source)->nodes->pdata[node->place]);
}

json_t *record_nodes_names(const GArray *uses, unsigned limit)
{
    json_t *names = json_array();
    for (unsigned i = 0; i < MIN(uses->len, limit); i++)
        json_array_append_new(names, json_text(g_array_index(uses, struct node_use, i).name));
    return names;
}

static json_t *extreme_json(const struct node_use *node, enum use use)
{
    return json_pack("{soso}", "node", json_text(node->name), "value",
                     json_measure(node->uses[use]));
}

static json_t *extremes_json(const struct node_extremes *extremes)
{
    json_t *object = json_object();
    for (int u = 0; u < USE_COUNT; u++)
        json_put(object, use_names[u],
                 extremes->least[u]
                     ? json_pack("{soso}", "least", extreme_json(extremes->least[u], u), "most",
                                 extreme_json(extremes->most[u], u))
                     : json_null());
    json_put(object, "out_of_memory",
             extremes->out_of_memory
                 ? json_pack("{sosi}", "node", json_text(extremes->out_of_memory->name), "nodes",
                             (int)extremes->out_of_memory_count)
                 : json_null());
    return object;
}

static bool is_extreme(const struct node_extremes *extremes, const struct node_use *node)
{
    bool found = node == extremes->out_of_memory;
    for (int u = 0; u < USE_COUNT; u++)
        found |= node == extremes->least[u] || node == extremes->most[u];
    return found;
}

void record_nodes_put(json_t *record, const GArray *uses, const struct node_page *page,
                      node_loader *load, const void *source)
{
    g_autoptr(GPtrArray) sorted = node_uses_sorted(uses, page->sort, page->reversed);
    const struct node_extremes extremes = node_extremes_of(uses);
    json_t *listed = json_array(), *others = json_array();
    uint64_t end = (uint64_t)page->offset + page->limit;
    for (unsigned i = 0; i < sorted->len; i++) {
        const struct node_use *use = sorted->pdata[i];
        bool on_page = i >= page->offset && i < end;
        g_autoptr(job_usage_t) node =
            on_page || is_extreme(&extremes, use) ? load(use, source) : NULL;
        if (node)
            json_array_append_new(on_page ? listed : others, node_json(node, use));
    }
    bool whole_array = json_get_measure(record, "run") == 0;
    json_put(record, "by_node", listed);
    json_put(record, "next_node_offset",
             end < sorted->len ? json_integer((json_int_t)end) : json_null());
    json_put(record, "extremes",
             sorted->len > 1 && !whole_array ? extremes_json(&extremes) : json_null());
    json_put(record, "extreme_nodes", others);
}
