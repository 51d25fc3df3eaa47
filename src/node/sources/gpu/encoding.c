#include "node/sources/gpu/encoding.h"

#include <jansson.h>
#include <stdlib.h>

#include "node/sources/gpu/device.h"
#include "node/sources/gpu/vendor.h"
#include "util/error.h"
#include "util/json.h"
#include "util/number.h"
#include "util/text.h"

/* Adding a field does not change the version; changing a field's meaning does. */
#define VERSION 1
#define PROBLEM_LIMIT 1000
#define DEVICE_LIMIT ((size_t)GPU_CARD_LIMIT * (1 + GPU_MIG_DEVICE_LIMIT))

static const char *const presences[] = {
    [GPUS_UNKNOWN] = "unknown",
    [GPUS_NONE] = "none",
    [GPUS_LISTED] = "listed",
};

static json_t *real_or_null(double value)
{
    return known(value) ? json_real(value) : json_null();
}

static json_t *encode_processes(const GArray *processes)
{
    json_t *list = processes ? json_array() : json_null();
    for (unsigned i = 0; processes && i < processes->len; i++) {
        const struct gpu_process *process = &g_array_index(processes, struct gpu_process, i);
        json_array_append_new(list,
                              json_pack("{si sb sb sb so so}", "pid", process->pid, "graphics_only",
                                        process->graphics_only, "mps_client", process->mps_client,
                                        "unconfirmed", process->unconfirmed, "memory_bytes",
                                        real_or_null(process->memory_bytes), "utilization",
                                        real_or_null(process->utilization)));
    }
    return list;
}

static json_t *encode_gpu(const struct gpu *gpu)
{
    json_t *values = json_object(), *parts = json_array();
    for (int i = 0; i < GPU_METRIC_COUNT; i++)
        if (known(gpu->values[i]))
            json_object_set_new(values, gpu_metrics[i].field, json_real(gpu->values[i]));
    for (unsigned i = 0; i < gpu->compute_instances->len; i++) {
        const struct gpu_compute_instance *part =
            &g_array_index(gpu->compute_instances, struct gpu_compute_instance, i);
        json_array_append_new(parts, json_pack("{si ss so}", "id", part->id, "uuid", part->uuid,
                                               "part", real_or_null(part->part)));
    }
    return json_pack("{ss ss ss ss ss ss si si si sb ss so so so so}", "label", gpu->label, "uuid",
                     gpu->uuid, "card_uuid", gpu->card_uuid, "model", gpu->model, "pci", gpu->pci,
                     "profile", gpu->profile, "index", gpu->index, "minor", gpu->minor, "instance",
                     gpu->instance, "mig_enabled", gpu->mig_enabled, "vendor",
                     gpu_vendors[gpu->vendor]->name, "fraction", real_or_null(gpu->fraction),
                     "values", values, "compute_instances", parts, "processes",
                     encode_processes(gpu->processes));
}

char *gpu_reading_encode(const struct gpu_reading *reading, size_t flags)
{
    json_t *gpus = json_array();
    for (unsigned i = 0; i < reading->gpus->len; i++)
        json_array_append_new(gpus, encode_gpu(reading->gpus->pdata[i]));
    g_autofree char *problem = text_clean(reading->problem, PROBLEM_LIMIT);
    json_t *document =
        json_pack("{si ss ss ss ss? sb so}", "version", VERSION, "presence",
                  presences[reading->presence], "backend", reading->backend, "driver",
                  reading->driver, "problem", problem, "released", reading->released, "gpus", gpus);
    char *text = json_dumps(document, flags);
    char *line = g_strconcat(text, "\n", NULL);
    free(text);
    json_decref(document);
    return line;
}

char *gpu_reading_save(const struct gpu_reading *reading)
{
    return gpu_reading_encode(reading, JSON_INDENT(2));
}

static double fraction_at(const json_t *object, const char *key)
{
    double value = json_get_measure(object, key);
    return value > 0 && value <= 1 ? value : UNKNOWN;
}

static bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static void decode_lists(struct gpu *gpu, const json_t *object)
{
    const json_t *parts = json_object_get(object, "compute_instances");
    for (size_t i = 0; i < MIN(json_array_size(parts), GPU_MIG_DEVICE_LIMIT); i++) {
        const json_t *item = json_array_get(parts, i);
        struct gpu_compute_instance part = { .id = gpu_number(json_get_measure(item, "id")),
                                             .part = fraction_at(item, "part") };
        gpu_set_text(part.uuid, json_get_text(item, "uuid"));
        g_array_append_val(gpu->compute_instances, part);
    }
    const json_t *processes = json_object_get(object, "processes");
    if (json_is_array(processes))
        gpu_begin_processes(gpu);
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *item = json_array_get(processes, i);
        gpu_add_process(
            gpu, (struct gpu_process){ .pid = gpu_number(json_get_measure(item, "pid")),
                                       .graphics_only = flag_at(item, "graphics_only"),
                                       .mps_client = flag_at(item, "mps_client"),
                                       .unconfirmed = flag_at(item, "unconfirmed"),
                                       .memory_bytes = json_get_measure(item, "memory_bytes"),
                                       .utilization = json_get_measure(item, "utilization") });
    }
}

static struct gpu *decode_gpu(const json_t *object)
{
    struct gpu *gpu = gpu_new();
    gpu_set_text(gpu->label, json_get_text(object, "label"));
    gpu_set_text(gpu->uuid, json_get_text(object, "uuid"));
    gpu_set_text(gpu->card_uuid, json_get_text(object, "card_uuid"));
    gpu_set_text(gpu->model, json_get_text(object, "model"));
    gpu_set_text(gpu->profile, json_get_text(object, "profile"));
    const char *pci = json_get_text(object, "pci");
    gpu_set_pci(gpu, pci ? pci : "");
    gpu->index = gpu_number(json_get_measure(object, "index"));
    gpu->minor = gpu_number(json_get_measure(object, "minor"));
    gpu->instance = gpu_number(json_get_measure(object, "instance"));
    gpu->mig_enabled = flag_at(object, "mig_enabled");
    /* A node saved by release 0.1.0 has this flag in place of the vendor's name. */
    gpu->vendor = flag_at(object, "amd") ? GPU_AMD : GPU_NVIDIA;
    for (int v = 0; v < GPU_VENDOR_COUNT; v++)
        if (g_strcmp0(json_get_text(object, "vendor"), gpu_vendors[v]->name) == 0)
            gpu->vendor = v;
    if (gpu_is_instance(gpu))
        gpu->fraction = fraction_at(object, "fraction");
    const json_t *values = json_object_get(object, "values");
    for (int i = 0; i < GPU_METRIC_COUNT; i++)
        gpu_set(gpu, i, json_get_measure(values, gpu_metrics[i].field));
    decode_lists(gpu, object);
    return gpu;
}

static bool decode_gpus(GPtrArray *gpus, const json_t *list, GError **error)
{
    if (!json_is_array(list))
        return fail_with(error, "it has no list of GPUs");
    if (json_array_size(list) > DEVICE_LIMIT)
        return fail_with(error, "it has more than the limit of %zu devices", DEVICE_LIMIT);
    g_autoptr(GHashTable) labels = g_hash_table_new(g_str_hash, g_str_equal);
    const struct gpu *card = NULL;
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct gpu *gpu = decode_gpu(json_array_get(list, i));
        g_ptr_array_add(gpus, gpu);
        if (!*gpu->label || !g_hash_table_add(labels, gpu->label))
            return fail_with(error, "device %zu has a missing or repeated label", i);
        if (!gpu_is_instance(gpu))
            card = gpu;
        else if (!card || !gpu_on_same_card(card, gpu))
            return fail_with(error, "MIG instance %s does not follow its card", gpu->label);
    }
    return true;
}

static bool decode(struct gpu_reading *reading, const json_t *document, GError **error)
{
    if (json_get_measure(document, "version") != VERSION)
        return fail_with(error, "it is not a GPU reading of version %d", VERSION);
    if (!decode_gpus(reading->gpus, json_object_get(document, "gpus"), error))
        return false;
    if (reading->gpus->len > 0)
        reading->presence = GPUS_LISTED;
    else if (g_strcmp0(json_get_text(document, "presence"), presences[GPUS_NONE]) == 0)
        reading->presence = GPUS_NONE;
    gpu_set_text(reading->backend, json_get_text(document, "backend"));
    gpu_set_text(reading->driver, json_get_text(document, "driver"));
    reading->problem = text_clean(json_get_text(document, "problem"), PROBLEM_LIMIT);
    reading->released = flag_at(document, "released");
    return true;
}

struct gpu_reading *gpu_reading_decode(const char *text, size_t length, GError **error)
{
    json_error_t why;
    json_t *document = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, &why);
    if (!document) {
        fail_with(error, "line %d: %s", why.line, why.text);
        return NULL;
    }
    g_autoptr(gpu_reading) reading = gpu_reading_new();
    bool decoded = decode(reading, document, error);
    json_decref(document);
    return decoded ? g_steal_pointer(&reading) : NULL;
}
