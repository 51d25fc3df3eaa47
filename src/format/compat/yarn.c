/* Hadoop has a stand-in for each unknown value, and its readers expect them. */
#include "format/compat/yarn.h"

#include "util/json.h"
#include "util/number.h"

#define NO_TEXT "N/A"
#define NO_UTILIZATION 0
#define NO_MEMORY (-1)
#define NO_TEMPERATURE 1.4E-45 /* Java's smallest float */

static json_t *mebibytes(double bytes)
{
    return json_integer(known(bytes) ? (json_int_t)(bytes / MIB) : NO_MEMORY);
}

/* Hadoop's total is the sum, which leaves out the driver's reserve. */
static json_t *memory_of(const double *values)
{
    double used = round(values[GPU_MEMORY_USED] / MIB) * MIB;
    double available = known_or(values[GPU_MEMORY_FREE], values[GPU_MEMORY_TOTAL] - used);
    available = round(available / MIB) * MIB;
    return json_pack("{so so so}", "usedMemoryMiB", mebibytes(used), "availMemoryMiB",
                     mebibytes(available), "totalMemoryMiB", mebibytes(used + available));
}

static json_t *temperature_of(const double *values)
{
    return json_pack(
        "{sf sf sf}", "currentGpuTemp", known_or(values[GPU_TEMPERATURE], NO_TEMPERATURE),
        "maxGpuTemp", known_or(values[GPU_SHUTDOWN_TEMPERATURE], NO_TEMPERATURE),
        "slowThresholdGpuTemp", known_or(values[GPU_SLOWDOWN_TEMPERATURE], NO_TEMPERATURE));
}

static json_t *information_of(const struct gpu *card)
{
    const double *values = card->values;
    json_t *object =
        json_pack("{ss ss si sn sn sn}", "productName", *card->model ? card->model : NO_TEXT,
                  "uuid", *card->uuid ? card->uuid : NO_TEXT, "minorNumber", card->minor,
                  "gpuUtilizations", "gpuMemoryUsage", "temperature");
    if (!*card->model && !known(values[GPU_UTILIZATION]) && !known(values[GPU_MEMORY_USED]) &&
        !known(values[GPU_TEMPERATURE]))
        return object;
    double percent = known_or(round(values[GPU_UTILIZATION] * 1e4) / 100, NO_UTILIZATION);
    json_object_set_new(object, "gpuUtilizations",
                        json_pack("{sf}", "overallGpuUtilization", percent));
    json_object_set_new(object, "gpuMemoryUsage", memory_of(values));
    json_object_set_new(object, "temperature", temperature_of(values));
    return object;
}

static json_t *device_of(const struct gpu *card)
{
    return json_pack("{si si}", "index", card->index, "minorNumber", card->minor);
}

static bool holds_part_of(const struct job *job, const struct gpu *card)
{
    for (unsigned i = 0; i < job->gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->gpus, struct job_gpu, i);
        if (entry->held == HELD_YES && entry->gpu && gpu_on_same_card(entry->gpu, card))
            return true;
    }
    return false;
}

static void append_holders(json_t *assigned, const GPtrArray *jobs, const struct gpu *card)
{
    for (unsigned i = 0; i < jobs->len; i++) {
        const struct job *job = jobs->pdata[i];
        if (!holds_part_of(job, card))
            continue;
        json_t *device = device_of(card);
        json_object_set_new(device, "containerId", json_text(job->identity.id));
        json_array_append_new(assigned, device);
    }
}

void export_yarn_gpus(const struct snapshot *snapshot, GString *out)
{
    const struct gpu_reading *reading = snapshot->gpus;
    g_autoptr(json_t) cards = json_array();
    json_t *total = json_array(), *assigned = json_array();
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        if (gpu_is_instance(gpu))
            continue;
        json_array_append_new(cards, information_of(gpu));
        json_array_append_new(total, device_of(gpu));
        append_holders(assigned, snapshot->jobs, gpu);
    }
    json_append(out,
                json_pack("{s{sO ss} so so}", "gpuDeviceInformation", "gpus",
                          json_array_size(cards) ? cards : json_null(), "driverVersion",
                          *reading->driver ? reading->driver : NO_TEXT, "totalGpuDevices", total,
                          "assignedGpuDevices", assigned),
                JSON_COMPACT);
    g_string_append_c(out, '\n');
}
