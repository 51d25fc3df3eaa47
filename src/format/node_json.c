#include "format/node_json.h"

#include "util/number.h"

static json_t *json_flag(double value)
{
    return known(value) ? json_boolean(value > 0) : json_null();
}

static void put_reading(json_t *object, const char *key, const GArray *readings,
                        enum series_id series, const char *device)
{
    json_put(object, key ?: series_types[series].name,
             json_measure(readings_find(readings, series, device)));
}

json_t *resources_json(const GArray *resources)
{
    json_t *object = json_object();
    for (unsigned i = 0; i < resources->len; i++) {
        const struct message_resource *resource =
            &g_array_index(resources, struct message_resource, i);
        json_put(object, resource->name,
                 json_pack("{soso}", "capacity", json_measure(resource->values[MESSAGE_CAPACITY]),
                           "allocated", json_measure(resource->values[MESSAGE_ALLOCATED])));
    }
    return object;
}

static bool is_held(const struct message *sample, const struct message_gpu *gpu)
{
    for (unsigned i = 0; i < sample->usages->len; i++) {
        const GArray *own = ((const struct job_usage *)sample->usages->pdata[i])->gpus;
        for (unsigned g = 0; g < own->len; g++) {
            const struct job_usage_gpu *used = &g_array_index(own, struct job_usage_gpu, g);
            if (used->held == HELD_YES && g_str_equal(used->label, gpu->label))
                return true;
        }
    }
    return false;
}

static json_t *gpu_json(const struct message *sample, const struct message_gpu *gpu, bool detail)
{
    static const char *const names[MESSAGE_GPU_VALUE_COUNT] = {
        [MESSAGE_GPU_FRACTION] = "fraction",
        [MESSAGE_GPU_MEMORY_TOTAL] = "memory_total_bytes",
        [MESSAGE_GPU_TEMPERATURE] = "temperature_celsius",
        [MESSAGE_GPU_POWER] = "power_watts",
        [MESSAGE_GPU_ECC_UNCORRECTED] = "ecc_uncorrected_errors",
        [MESSAGE_GPU_XID_ERRORS] = "xid_errors",
    };
    json_t *object = json_object();
    json_put(object, "gpu", json_text(gpu->label));
    json_put(object, "up", json_flag(gpu->values[MESSAGE_GPU_UP]));
    json_put(object, "held", json_boolean(is_held(sample, gpu)));
    put_reading(object, "utilization", sample->readings, SERIES_GPU_UTILIZATION, gpu->label);
    if (!detail)
        return object;
    json_put(object, "uuid", json_text(gpu->uuid));
    json_put(object, "model", json_text(gpu->model));
    json_put(object, "profile", json_text(gpu->profile));
    json_put(object, "throttled", json_flag(gpu->values[MESSAGE_GPU_THROTTLED]));
    put_reading(object, "memory_used_bytes", sample->readings, SERIES_GPU_MEMORY_USED, gpu->label);
    for (int v = 0; v < MESSAGE_GPU_VALUE_COUNT; v++)
        if (names[v])
            json_put(object, names[v], json_measure(gpu->values[v]));
    return object;
}

static json_t *rail_json(const struct message *sample, const struct message_rail *rail)
{
    json_t *object = json_object();
    json_put(object, "name", json_text(rail->name));
    json_put(object, "kind", json_text(rail->kind));
    json_put(object, "up", json_flag(rail->values[MESSAGE_RAIL_UP]));
    json_put(object, "rate_bytes_per_second", json_measure(rail->values[MESSAGE_RAIL_RATE]));
    json_put(object, "errors", json_measure(rail->values[MESSAGE_RAIL_ERRORS]));
    put_reading(object, NULL, sample->readings, SERIES_TRANSMIT_RATE, rail->name);
    put_reading(object, NULL, sample->readings, SERIES_RECEIVE_RATE, rail->name);
    return object;
}

static void put_use(json_t *object, const GArray *readings)
{
    put_reading(object, NULL, readings, SERIES_CPUS_BUSY, NULL);
    put_reading(object, NULL, readings, SERIES_MEMORY_USED, NULL);
    put_reading(object, NULL, readings, SERIES_POWER, NULL);
}

json_t *sample_json(const struct message *sample, bool detail)
{
    json_t *object = json_object(), *gpus = json_array();
    json_put(object, "name", json_text(sample->node));
    json_put(object, "job_count", json_integer(sample->usages->len));
    json_put(object, "resources", resources_json(sample->resources));
    put_use(object, sample->readings);
    for (unsigned i = 0; i < sample->gpus->len; i++)
        json_array_append_new(
            gpus, gpu_json(sample, &g_array_index(sample->gpus, struct message_gpu, i), detail));
    json_put(object, "gpus", gpus);
    if (!detail)
        return object;
    json_t *rails = json_array();
    for (unsigned i = 0; i < sample->rails->len; i++)
        json_array_append_new(
            rails, rail_json(sample, &g_array_index(sample->rails, struct message_rail, i)));
    json_put(object, "rails", rails);
    json_put(object, "sampled", json_measure(sample->values[MESSAGE_SAMPLED]));
    json_put(object, "interval_seconds", json_measure(sample->values[MESSAGE_INTERVAL]));
    json_put(object, "version", json_text(sample->version));
    return object;
}

static json_t *job_usage_gpu_json(const struct job_usage *usage, const struct job_usage_gpu *gpu)
{
    json_t *object = json_object();
    json_put(object, "gpu", json_text(gpu->label));
    json_put(object, "share", json_measure(gpu->values[JOB_USAGE_GPU_SHARE]));
    json_put(object, "idle_for_seconds", json_measure(gpu->values[JOB_USAGE_GPU_IDLE_FOR]));
    put_reading(object, "utilization", usage->readings, SERIES_GPU_UTILIZATION, gpu->label);
    put_reading(object, "memory_used_bytes", usage->readings, SERIES_GPU_MEMORY_USED, gpu->label);
    return object;
}

json_t *running_usage_json(const struct job_usage *usage)
{
    json_t *object = json_object(), *gpus = json_array();
    json_put(object, "cluster", json_text(usage->identity.cluster));
    json_put(object, "manager", json_text(usage->scheduler));
    json_put(object, "id", json_text(usage->identity.id));
    json_put(object, "name", json_text(usage->identity.name));
    json_put(object, "user", json_text(usage->identity.user));
    json_put(object, "account", json_text(usage->identity.account));
    json_put(object, "queue", json_text(usage->identity.queue));
    json_put(object, "start", json_measure(usage->start));
    json_put(object, "cpus", json_measure(usage->values[JOB_USAGE_CPUS]));
    json_put(object, "gpus", json_measure(usage->values[JOB_USAGE_GPUS]));
    json_put(object, "cpu_seconds", json_measure(usage->values[JOB_USAGE_CPU_SECONDS]));
    json_put(object, "memory_limit_bytes", json_measure(usage->values[JOB_USAGE_MEMORY_LIMIT]));
    put_use(object, usage->readings);
    for (unsigned i = 0; i < usage->gpus->len; i++)
        json_array_append_new(
            gpus, job_usage_gpu_json(usage, &g_array_index(usage->gpus, struct job_usage_gpu, i)));
    json_put(object, "gpu_devices", gpus);
    return object;
}
