#include "format/record_json.h"

#include <string.h>

#include "format/metrics_json.h"
#include "scheduler/scheduler.h"
#include "util/number.h"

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

static json_t *node_json(const struct job_usage *node)
{
    json_t *object = json_object();
    double held = node->values[JOB_CPUS] * (node->end - node->start);
    json_put(object, "node", json_text(node->node));
    json_put(object, "start", json_measure(node->start));
    json_put(object, "end", json_measure(node->end));
    json_put(object, "cpu_efficiency", json_measure(node->values[JOB_CPU_SECONDS] / held));
    metrics_put(object, &job_scope, node->values);
    struct memory_peak peak = job_usage_memory_peak(node);
    json_put(object, "memory_peak_bytes", json_measure(peak.likely));
    json_put(object, job_metrics[JOB_MEMORY_PEAK_MOST].node, json_measure(peak.most));
    json_put(object, "energy_joules", json_measure(job_usage_energy(node)));
    for (int l = 0; l < JOB_USAGE_LIST_COUNT; l++)
        json_put(object, node->lists[l].scope->list, list_json(&node->lists[l]));
    return object;
}

static json_t *put_values(json_t *object, const double *values)
{
    for (int v = 0; v < RECORD_VALUE_COUNT; v++)
        if (job_metrics[v].record)
            json_put(object, job_metrics[v].record, json_measure(values[v]));
    return object;
}

static json_t *array_json(const struct array_summary *array)
{
    if (!array)
        return json_null();
    json_t *object = json_object();
    json_put(object, "elements", json_integer(array->elements));
    json_put(object, "running", json_integer(array->running));
    json_put(object, "unstarted", json_measure(array->unstarted));
    json_put(object, "unmeasured", json_integer(array->unmeasured));
    json_put(object, "out_of_memory", json_integer(array->out_of_memory));
    json_put(object, "timed_out", json_integer(array->timed_out));
    json_put(object, "failed", json_integer(array->failed));
    json_put(object, "least", put_values(json_object(), array->least));
    json_put(object, "most", put_values(json_object(), array->most));
    return object;
}

static json_t *advice_json(const GArray *findings)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        json_t *object = json_object();
        json_put(object, "rule", json_text(finding->rule));
        json_put(object, "message", json_text(finding->message));
        json_put(object, "suggestion", json_text(finding->suggestion));
        json_put(object, "remove", json_text(finding->remove));
        json_array_append_new(list, object);
    }
    return list;
}

json_t *record_json(const struct record *record, bool detail)
{
    const struct job_identity *identity = &record->identity;
    json_t *object = json_object(), *names = json_array();
    json_put(object, "cluster", json_text(identity->cluster));
    json_put(object, "manager", json_text(record->scheduler));
    json_put(object, "id", json_text(identity->id));
    g_autofree char *display_id = schedulers_display_id(record->scheduler, identity);
    json_put(object, "display_id", json_text(display_id));
    json_put(object, "alias", json_text(identity->alias));
    json_put(object, "run", json_integer(record->run));
    json_put(object, "array_id", json_text(identity->array_id));
    json_put(object, "array_index", json_measure(identity->array_index));
    json_put(object, "het_job_id", json_text(identity->het_job_id));
    json_put(object, "het_job_offset", json_measure(identity->het_job_offset));
    json_put(object, "name", json_text(identity->name));
    json_put(object, "user", json_text(identity->user));
    json_put(object, "uid", json_measure(identity->uid));
    json_put(object, "account", json_text(identity->account));
    json_put(object, "queue", json_text(identity->queue));
    json_put(object, "state", json_text(record->state));
    json_put(object, "self_reported",
             json_boolean(g_strcmp0(record->scheduler, SCHEDULER_RUN) == 0));
    json_put(object, "partial", json_boolean(record_is_partial(record)));
    json_put(object, "end_unseen", json_boolean(record->end_unseen));
    json_put(object, "runaway", json_boolean(record->runaway));
    for (unsigned i = 0; i < record->node_names->len; i++)
        json_array_append_new(names, json_text(record->node_names->pdata[i]));
    json_put(object, "nodes", names);
    put_values(object, record->values);
    json_put(object, "gpu_model", json_text(record->gpu_model));
    json_put(object, "energy_estimated",
             record->energy_covers ? json_boolean(record->energy_estimated) : json_null());
    json_put(object, "energy_covers", json_text(record->energy_covers));
    json_put(object, "currency", json_text(record->currency));
    json_put(object, "array", array_json(record->array));
    json_put(object, "advice", advice_json(record->findings));
    if (detail) {
        json_t *nodes = json_array();
        for (unsigned i = 0; i < record->nodes->len; i++)
            json_array_append_new(nodes, node_json(record->nodes->pdata[i]));
        json_put(object, "by_node", nodes);
    }
    return object;
}
