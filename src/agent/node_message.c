#include "agent/node_message.h"

#include "model/job_usage/accumulate.h"
#include "util/number.h"

static void add_resources(struct message *message, const GArray *resources)
{
    static const enum series_id held[] = { [RESOURCE_CPUS] = SERIES_CPUS_HELD,
                                           [RESOURCE_GPUS] = SERIES_GPUS_HELD,
                                           [RESOURCE_MEM] = SERIES_MEMORY_HELD };
    for (unsigned i = 0; i < resources->len; i++) {
        const struct resource *resource = &g_array_index(resources, struct resource, i);
        struct message_resource own = { 0 };
        g_strlcpy(own.name, resource->name, sizeof own.name);
        own.values[MESSAGE_CAPACITY] = resource->values[RESOURCE_CAPACITY];
        own.values[MESSAGE_ALLOCATED] = resource->values[RESOURCE_ALLOCATED];
        g_array_append_val(message->resources, own);
        if (i < G_N_ELEMENTS(held))
            readings_add(message->readings, held[i], NULL, own.values[MESSAGE_ALLOCATED]);
    }
}

static void add_gpu(struct message *message, const struct gpu *gpu)
{
    const double *values = gpu->values;
    double for_heat =
        fmax(values[GPU_THROTTLED_SOFTWARE_THERMAL], values[GPU_THROTTLED_HARDWARE_THERMAL]);
    double by_hardware = fmax(values[GPU_THROTTLED_HARDWARE], values[GPU_THROTTLED_POWER_BRAKE]);
    struct message_gpu own = { .values = {
                                   [MESSAGE_GPU_UP] = values[GPU_UP],
                                   [MESSAGE_GPU_FRACTION] = gpu->fraction,
                                   [MESSAGE_GPU_MEMORY_TOTAL] = values[GPU_MEMORY_TOTAL],
                                   [MESSAGE_GPU_TEMPERATURE] = values[GPU_TEMPERATURE],
                                   [MESSAGE_GPU_POWER] = values[GPU_POWER],
                                   [MESSAGE_GPU_THROTTLED] = fmax(for_heat, by_hardware),
                                   [MESSAGE_GPU_ECC_UNCORRECTED] = values[GPU_ECC_UNCORRECTED],
                                   [MESSAGE_GPU_XID_ERRORS] = values[GPU_XID_ERRORS],
                               } };
    g_strlcpy(own.uuid, gpu->uuid, sizeof own.uuid);
    g_strlcpy(own.label, gpu->label, sizeof own.label);
    g_strlcpy(own.model, gpu->model, sizeof own.model);
    g_strlcpy(own.profile, gpu->profile, sizeof own.profile);
    g_array_append_val(message->gpus, own);
    readings_add(message->readings, SERIES_GPU_UTILIZATION, gpu->label, values[GPU_UTILIZATION]);
    readings_add(message->readings, SERIES_GPU_MEMORY_USED, gpu->label, values[GPU_MEMORY_USED]);
}

static void add_rail(struct message *message, const struct rail *rail, GArray *before,
                     double elapsed)
{
    struct message_rail own = { .values = { [MESSAGE_RAIL_UP] = rail->values[RAIL_UP],
                                            [MESSAGE_RAIL_RATE] = rail->values[RAIL_RATE],
                                            [MESSAGE_RAIL_ERRORS] = rail_errors(rail) } };
    accumulator_rail_name(rail, own.name);
    g_strlcpy(own.kind, rail_kind_name(rail->kind), sizeof own.kind);
    g_array_append_val(message->rails, own);
    double gained[JOB_USAGE_RAIL_VALUE_COUNT];
    accumulator_rail_gain(before, rail, gained);
    readings_add(message->readings, SERIES_TRANSMIT_RATE, own.name,
                 gained[JOB_USAGE_RAIL_TRANSMIT] / elapsed);
    readings_add(message->readings, SERIES_RECEIVE_RATE, own.name,
                 gained[JOB_USAGE_RAIL_RECEIVE] / elapsed);
}

/* The power from the whole-node meters, or else the sum of the CPUs, memory and GPUs. */
static double power_of(const struct snapshot *snapshot)
{
    double whole = UNKNOWN, parts = UNKNOWN;
    for (unsigned i = 0; i < snapshot->meters->len; i++) {
        const struct meter *meter = &g_array_index(snapshot->meters, struct meter, i);
        double *sum = meter->scope == METER_OF_NODE ? &whole : &parts;
        if (meter->scope != METER_OF_PART)
            *sum = add_known(*sum, meter->values[METER_POWER]);
    }
    for (unsigned i = 0; i < snapshot->gpus->gpus->len; i++) {
        const struct gpu *gpu = snapshot->gpus->gpus->pdata[i];
        if (!gpu_is_instance(gpu))
            parts = add_known(parts, gpu->values[GPU_POWER]);
    }
    return known_or(whole, parts);
}

void node_message_fill(struct message *message, const struct snapshot *snapshot,
                       GArray *rails_before, double elapsed)
{
    const double *values = snapshot->values;
    readings_add(message->readings, SERIES_CPUS_BUSY, NULL, values[NODE_CPU_BUSY]);
    readings_add(message->readings, SERIES_MEMORY_USED, NULL,
                 values[NODE_MEMORY_TOTAL] - values[NODE_MEMORY_AVAILABLE]);
    readings_add(message->readings, SERIES_POWER, NULL, power_of(snapshot));
    add_resources(message, snapshot->resources);
    if (snapshot->gpus->released)
        message->values[MESSAGE_GPUS_RELEASED] = 1;
    for (unsigned i = 0; i < snapshot->gpus->gpus->len; i++)
        add_gpu(message, snapshot->gpus->gpus->pdata[i]);
    for (unsigned i = 0; i < snapshot->rails->len; i++)
        add_rail(message, &g_array_index(snapshot->rails, struct rail, i), rails_before, elapsed);
}
