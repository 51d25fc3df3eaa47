#include "model/record/record.h"

#include <string.h>

#include "util/number.h"

const char *const record_value_names[RECORD_VALUE_COUNT] = {
    [RECORD_START] = "start",
    [RECORD_END] = "end",
    [RECORD_WALL] = "wall_seconds",
    [RECORD_TIME_LIMIT] = "time_limit_seconds",
    [RECORD_EXIT_CODE] = "exit_code",
    [RECORD_SIGNAL] = "signal",
    [RECORD_COVERAGE] = "coverage",
    [RECORD_NODES] = "node_count",
    [RECORD_NODES_SEEN] = "nodes_seen",
    [RECORD_CPUS] = "cpus",
    [RECORD_CPU_HELD] = "cpu_held_seconds",
    [RECORD_CPU_MEASURED] = "cpu_measured_seconds",
    [RECORD_CPU_SECONDS] = "cpu_seconds",
    [RECORD_CPU_USER] = "cpu_user_seconds",
    [RECORD_CPU_SYSTEM] = "cpu_system_seconds",
    [RECORD_CPU_THROTTLED] = "cpu_throttled_seconds",
    [RECORD_CPU_EFFICIENCY] = "cpu_efficiency",
    [RECORD_NODE_CPUS_BUSY] = "node_cpus_busy",
    [RECORD_NODE_CPU_PEAK] = "node_cpus_busy_peak",
    [RECORD_MEMORY_PEAK] = "memory_peak_bytes",
    [RECORD_MEMORY_PEAK_LEAST] = "memory_peak_least_bytes",
    [RECORD_MEMORY_PEAK_MOST] = "memory_peak_most_bytes",
    [RECORD_MEMORY_LIMIT] = "memory_limit_bytes",
    [RECORD_MEMORY_EFFICIENCY] = "memory_efficiency",
    [RECORD_NODE_MEMORY_PEAK] = "node_memory_peak_bytes",
    [RECORD_NODE_MEMORY_PEAK_LEAST] = "node_memory_peak_least_bytes",
    [RECORD_NODE_MEMORY_PEAK_MOST] = "node_memory_peak_most_bytes",
    [RECORD_SWAP_PEAK] = "swap_peak_bytes",
    [RECORD_OOM_KILLS] = "oom_kills",
    [RECORD_GPUS] = "gpus",
    [RECORD_GPU_HELD] = "gpu_held_seconds",
    [RECORD_GPU_MEASURED] = "gpu_measured_seconds",
    [RECORD_GPU_SECONDS] = "gpu_seconds",
    [RECORD_GPU_UTILIZATION] = "gpu_utilization",
    [RECORD_GPU_UTILIZATION_BEST] = "gpu_utilization_best",
    [RECORD_GPUS_USED] = "gpus_used",
    [RECORD_GPU_MEMORY_PEAK] = "gpu_memory_peak_bytes",
    [RECORD_DISK_READ] = "disk_read_bytes",
    [RECORD_DISK_WRITTEN] = "disk_written_bytes",
    [RECORD_IO_READ] = "io_read_bytes",
    [RECORD_IO_WRITTEN] = "io_written_bytes",
    [RECORD_PRESSURE_CPU] = "cpu_pressure_seconds",
    [RECORD_PRESSURE_MEMORY] = "memory_pressure_seconds",
    [RECORD_PRESSURE_IO] = "io_pressure_seconds",
    [RECORD_TRANSMIT] = "transmit_bytes",
    [RECORD_RECEIVE] = "receive_bytes",
    [RECORD_ENERGY] = "energy_joules",
    [RECORD_COST] = "cost",
    [RECORD_CO2] = "co2_grams",
    [RECORD_CPU_WASTE] = "cpu_wasted_seconds",
    [RECORD_GPU_WASTE] = "gpu_wasted_seconds",
    [RECORD_CPUS_IDLE_NOW] = "cpus_idle_now",
    [RECORD_GPUS_IDLE_NOW] = "gpus_idle_now",
};

static void finding_clear(void *data)
{
    struct finding *finding = data;
    g_free(finding->message);
    g_free(finding->suggestion);
}

struct record *record_new(void)
{
    struct record *record = g_new0(struct record, 1);
    job_identity_init(&record->identity);
    set_unknown(record->values, RECORD_VALUE_COUNT);
    record->cpu_seconds_of_measured = UNKNOWN;
    record->node_names = g_ptr_array_new_with_free_func(g_free);
    record->nodes = job_usages_new();
    record->findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
    g_array_set_clear_func(record->findings, finding_clear);
    return record;
}

void record_free(struct record *record)
{
    if (!record)
        return;
    job_identity_clear(&record->identity);
    g_free(record->scheduler);
    g_free(record->state);
    g_free(record->gpu_model);
    g_clear_pointer(&record->sizes, g_array_unref);
    g_free(record->currency);
    g_free(record->array);
    g_ptr_array_unref(record->node_names);
    g_ptr_array_unref(record->nodes);
    g_array_unref(record->findings);
    g_free(record);
}

bool record_is_running(const struct record *record)
{
    return strcmp(record->state, STATE_RUNNING) == 0;
}

double record_sum_known(const struct record *record, enum job_usage_value value)
{
    double sum = UNKNOWN;
    for (unsigned i = 0; i < record->nodes->len; i++)
        sum = add_known(sum, ((const struct job_usage *)record->nodes->pdata[i])->values[value]);
    return sum;
}

double record_sum_whole(const struct record *record, enum job_usage_value value)
{
    double sum = record->nodes->len && !record_is_partial(record) ? 0 : UNKNOWN;
    for (unsigned i = 0; i < record->nodes->len; i++)
        sum += ((const struct job_usage *)record->nodes->pdata[i])->values[value];
    return sum;
}

void record_price(struct record *record, const struct tariff *tariff)
{
    double kwh = record->values[RECORD_ENERGY] / JOULES_PER_KWH;
    record->values[RECORD_COST] = kwh * tariff->price;
    record->values[RECORD_CO2] = kwh * tariff->co2_grams;
    g_free(record->currency);
    record->currency = g_strdup(tariff->currency);
}

void record_cover_energy(struct record *record, const char *covers)
{
    if (covers)
        record->energy_covers =
            !record->energy_covers || strcmp(record->energy_covers, covers) == 0 ? covers : "mixed";
}
