#include "model/gpu.h"

#include "util/number.h"

#define THROTTLED(reason)                                                                          \
    "throttled_" reason, "gpu_throttled", "reason=\"" reason "\"", METRIC_GAUGE, UNIT_COUNT

const struct metric gpu_metrics[GPU_METRIC_COUNT] = {
    [GPU_UP] = { "up", "gpu_up", .help = "1 if the GPU answers, 0 if it is lost or hung." },
    [GPU_UTILIZATION] = { "utilization", "gpu_utilization_ratio", .unit = UNIT_RATIO,
                          .column = "UTIL",
                          .help = "Part of the last interval in which any kernel ran." },
    [GPU_MEMORY_UTILIZATION] = { "memory_utilization", "gpu_memory_utilization_ratio",
                                 .unit = UNIT_RATIO,
                                 .help = "Part of the time in which memory was read or written." },
    [GPU_SM_ACTIVITY] = { "sm_activity", "gpu_sm_activity_ratio", .unit = UNIT_RATIO,
                          .column = "SM",
                          .help = "Part of the last interval in which an average SM had work." },
    [GPU_MEMORY_USED] = { "memory_used_bytes", "gpu_memory_used_bytes", .unit = UNIT_BYTES,
                          .column = "MEMORY",
                          .help = "GPU memory in use, without the driver's reserve." },
    [GPU_MEMORY_TOTAL] = { "memory_total_bytes", "gpu_memory_total_bytes", .unit = UNIT_BYTES,
                           .column = "TOTAL", .help = "GPU memory in all." },
    [GPU_POWER] = { "power_watts", "gpu_power_watts", .unit = UNIT_WATTS, .column = "POWER",
                    .help = "Power that the card draws." },
    [GPU_POWER_LIMIT] = { "power_limit_watts", "gpu_power_limit_watts", .unit = UNIT_WATTS,
                          .help = "Power that the card may draw." },
    [GPU_ENERGY] = { "energy_joules", "gpu_energy_joules_total", .kind = METRIC_COUNTER,
                     .unit = UNIT_JOULES, .help = "Energy that the card has used." },
    [GPU_ENERGY_ESTIMATED] = { "energy_estimated", "gpu_energy_estimated",
                               .help = "1 if the energy is an estimate, 0 if it is a counter's." },
    [GPU_INSTANCE_ENERGY] = { "instance_energy_joules", "gpu_instance_energy_joules_total",
                              .kind = METRIC_COUNTER, .unit = UNIT_JOULES,
                              .help = "A MIG instance's estimated part of its card's energy." },
    [GPU_TEMPERATURE] = { "temperature_celsius", "gpu_temperature_celsius", .unit = UNIT_CELSIUS,
                          .column = "TEMP", .help = "Temperature of the GPU." },
    [GPU_THROTTLED_POWER_CAP] = { THROTTLED("power_cap"),
                                  .help = "1 while the clocks are held down for this reason." },
    [GPU_THROTTLED_HARDWARE] = { THROTTLED("hardware") },
    [GPU_THROTTLED_SOFTWARE_THERMAL] = { THROTTLED("software_thermal") },
    [GPU_THROTTLED_HARDWARE_THERMAL] = { THROTTLED("hardware_thermal") },
    [GPU_THROTTLED_POWER_BRAKE] = { THROTTLED("power_brake") },
    [GPU_ECC_CORRECTED] = { "ecc_corrected", "gpu_ecc_errors_total", "type=\"corrected\"",
                            METRIC_COUNTER, .help = "ECC errors since the driver was loaded." },
    [GPU_ECC_UNCORRECTED] = { "ecc_uncorrected", "gpu_ecc_errors_total", "type=\"uncorrected\"",
                              METRIC_COUNTER },
    [GPU_XID_ERRORS] = { "xid_errors", "gpu_xid_errors_total", .kind = METRIC_COUNTER,
                         .help = "Xid errors since the agent started." },
    [GPU_LAST_XID] = { "last_xid", "gpu_last_xid", .help = "Number of the latest Xid error." },
    [GPU_MEMORY_FREE] = { "memory_free_bytes", .unit = UNIT_BYTES },
    [GPU_MEMORY_TEMPERATURE] = { "memory_temperature_celsius", .unit = UNIT_CELSIUS },
    [GPU_SLOWDOWN_TEMPERATURE] = { "slowdown_temperature_celsius", .unit = UNIT_CELSIUS },
    [GPU_SHUTDOWN_TEMPERATURE] = { "shutdown_temperature_celsius", .unit = UNIT_CELSIUS },
    [GPU_SM_CLOCK] = { "sm_clock_hertz" },
    [GPU_MEMORY_CLOCK] = { "memory_clock_hertz" },
    [GPU_ENCODER_UTILIZATION] = { "encoder_utilization", .unit = UNIT_RATIO },
    [GPU_DECODER_UTILIZATION] = { "decoder_utilization", .unit = UNIT_RATIO },
    [GPU_PCIE_REPLAYS] = { "pcie_replays", .kind = METRIC_COUNTER },
    [GPU_ROWS_CORRECTABLE] = { "remapped_rows_correctable", .kind = METRIC_COUNTER },
    [GPU_ROWS_UNCORRECTABLE] = { "remapped_rows_uncorrectable", .kind = METRIC_COUNTER },
    [GPU_ROW_REMAP_FAILED] = { "row_remap_failed" },
    [GPU_ENGINE_ACTIVITY] = { "engine_activity", .unit = UNIT_RATIO },
    [GPU_TENSOR_ACTIVITY] = { "tensor_activity", .unit = UNIT_RATIO },
    [GPU_DRAM_ACTIVITY] = { "dram_activity", .unit = UNIT_RATIO },
    [GPU_PCIE_TRANSMIT_RATE] = { "pcie_transmit_bytes_per_second", .unit = UNIT_BYTES },
    [GPU_PCIE_RECEIVE_RATE] = { "pcie_receive_bytes_per_second", .unit = UNIT_BYTES },
};

struct gpu *gpu_new(void)
{
    struct gpu *gpu = g_new0(struct gpu, 1);
    gpu->index = gpu->minor = gpu->instance = -1;
    gpu->fraction = 1;
    set_unknown(gpu->values, GPU_METRIC_COUNT);
    gpu->compute_instances = g_array_new(FALSE, TRUE, sizeof(struct gpu_compute_instance));
    return gpu;
}

void gpu_free(struct gpu *gpu)
{
    if (!gpu)
        return;
    g_array_unref(gpu->compute_instances);
    g_clear_pointer(&gpu->processes, g_array_unref);
    g_free(gpu);
}

unsigned gpu_count_cards(const struct gpu_reading *reading, bool (*test)(const struct gpu *))
{
    unsigned count = 0;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        count +=
            !gpu_is_instance(reading->gpus->pdata[i]) && (!test || test(reading->gpus->pdata[i]));
    return count;
}

unsigned gpu_count_devices(const struct gpu_reading *reading)
{
    unsigned devices = 0;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        devices += !((const struct gpu *)reading->gpus->pdata[i])->mig_enabled;
    return devices;
}

struct gpu_reading *gpu_reading_new(void)
{
    struct gpu_reading *reading = g_new0(struct gpu_reading, 1);
    reading->gpus = g_ptr_array_new_with_free_func((GDestroyNotify)gpu_free);
    return reading;
}

void gpu_reading_free(struct gpu_reading *reading)
{
    if (!reading)
        return;
    g_ptr_array_unref(reading->gpus);
    g_free(reading->problem);
    g_free(reading);
}
