/* What only other tools' formats show. A card has it if its state has a "details" object. */
#include "state.h"

struct field_value {
    uint32_t id, scope;
    int64_t time, latency;
    int32_t type, code;
    uint64_t value;
};

static int detail(const struct call *call, const char *key, unsigned *value)
{
    const json_t *details = json_object_get(call->self, "details");
    *value = (unsigned)number(details, key);
    return has(details, key) ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetTemperatureThreshold(const struct device *device, int kind, unsigned *celsius)
{
    BEGIN(device);
    return detail(&call, kind == 0 ? "shutdown" : kind == 1 ? "slowdown" : "", celsius);
}

int nvmlDeviceGetClockInfo(const struct device *device, int kind, unsigned *megahertz)
{
    BEGIN(device);
    return detail(&call, kind == 1 ? "sm_clock" : kind == 2 ? "memory_clock" : "", megahertz);
}

int nvmlDeviceGetEncoderUtilization(const struct device *device, unsigned *busy, unsigned *period)
{
    BEGIN(device);
    *period = 167000;
    return detail(&call, "encoder", busy);
}

int nvmlDeviceGetDecoderUtilization(const struct device *device, unsigned *busy, unsigned *period)
{
    BEGIN(device);
    *period = 167000;
    return detail(&call, "decoder", busy);
}

int nvmlDeviceGetPcieReplayCounter(const struct device *device, unsigned *count)
{
    BEGIN(device);
    return detail(&call, "replays", count);
}

int nvmlDeviceGetRemappedRows(const struct device *device, unsigned *correctable,
                              unsigned *uncorrectable, unsigned *pending, unsigned *failed)
{
    BEGIN(device);
    detail(&call, "uncorrectable_rows", uncorrectable);
    detail(&call, "remap_pending", pending);
    detail(&call, "remap_failed", failed);
    return detail(&call, "correctable_rows", correctable);
}

int nvmlDeviceGetFieldValues(const struct device *device, int count, struct field_value *fields)
{
    BEGIN(device);
    for (int i = 0; i < count; i++) {
        unsigned value;
        fields[i].code = detail(&call, fields[i].id == 82 ? "memory_temperature" : "", &value);
        fields[i].type = 1;
        fields[i].value = value;
    }
    return SUCCESS;
}
