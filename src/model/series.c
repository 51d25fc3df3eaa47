#include "model/series.h"

#include <string.h>

#include "util/number.h"

const struct series_type series_types[SERIES_COUNT] = {
    [SERIES_CPUS_BUSY] = { "cpus_busy", 0.001 },
    [SERIES_MEMORY_USED] = { "memory_used_bytes", 64 * KIB },
    [SERIES_GPU_UTILIZATION] = { "gpu_utilization", 0.001 },
    [SERIES_GPU_MEMORY_USED] = { "gpu_memory_used_bytes", MIB },
    [SERIES_READ_RATE] = { "read_bytes_per_second", KIB },
    [SERIES_WRITE_RATE] = { "write_bytes_per_second", KIB },
    [SERIES_POWER] = { "power_watts", 0.1 },
    [SERIES_TRANSMIT_RATE] = { "transmit_bytes_per_second", KIB },
    [SERIES_RECEIVE_RATE] = { "receive_bytes_per_second", KIB },
    [SERIES_CPUS_HELD] = { "cpus_held", 0.001 },
    [SERIES_MEMORY_HELD] = { "memory_held_bytes", MIB },
    [SERIES_GPUS_HELD] = { "gpus_held", 0.001 },
    [SERIES_GPUS_BUSY] = { "gpus_busy", 0.001 },
    [SERIES_CPUS_TOTAL] = { "cpus_total", 0.001 },
    [SERIES_MEMORY_TOTAL] = { "memory_total_bytes", MIB },
    [SERIES_GPUS_TOTAL] = { "gpus_total", 0.001 },
};

void readings_add(GArray *readings, enum series_id series, const char *device, double value)
{
    if (!known(value))
        return;
    struct reading reading = { .series = series, .value = value };
    if (device)
        g_strlcpy(reading.device, device, sizeof reading.device);
    g_array_append_val(readings, reading);
}

double readings_find(const GArray *readings, enum series_id series, const char *device)
{
    for (unsigned i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);
        if (reading->series == series && strcmp(reading->device, device ?: "") == 0)
            return reading->value;
    }
    return UNKNOWN;
}
