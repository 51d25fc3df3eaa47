/* Identities and spot values. */
#include <stdio.h>
#include <string.h>

#include "state.h"

static int copy_text(const json_t *object, const char *key, char *text, unsigned size)
{
    if (!has(object, key))
        return NOT_SUPPORTED;
    const char *value = json_string_value(json_object_get(object, key));
    return g_strlcpy(text, value, size) < size ? SUCCESS : INSUFFICIENT_SIZE;
}

#define GETTER(name, type, key, scale)                                                             \
    int name(const struct device *device, __typeof__(type) *value)                                 \
    {                                                                                              \
        BEGIN(device);                                                                             \
        if (!has(call.self, key))                                                                  \
            return NOT_SUPPORTED;                                                                  \
        *value = (type)(number(call.self, key) * (scale));                                         \
        return SUCCESS;                                                                            \
    }

GETTER(nvmlDeviceGetMinorNumber, unsigned, "minor", 1)
GETTER(nvmlDeviceGetPowerUsage, unsigned, "power", 1000)
GETTER(nvmlDeviceGetEnforcedPowerLimit, unsigned, "power_limit", 1000)
GETTER(nvmlDeviceGetTotalEnergyConsumption, uint64_t, "energy", 1000)
GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, uint64_t, "throttle", 1)
GETTER(nvmlDeviceGetGpuInstanceId, unsigned, "gi", 1)
GETTER(nvmlDeviceGetComputeInstanceId, unsigned, "ci", 1)

int nvmlSystemGetDriverVersion(char *text, unsigned size)
{
    BEGIN(NULL);
    return copy_text(call.state, "driver", text, size);
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    BEGIN(NULL);
    *count = MIN(json_array_size(json_object_get(call.state, "cards")), CARD_LIMIT);
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device)
{
    if (index >= CARD_LIMIT)
        return INVALID_ARGUMENT;
    BEGIN(device_at(index, -1));
    *device = device_at(index, -1);
    return SUCCESS;
}

int nvmlDeviceGetUUID(const struct device *device, char *text, unsigned size)
{
    BEGIN(device);
    return copy_text(call.self, "uuid", text, size);
}

int nvmlDeviceGetName(const struct device *device, char *text, unsigned size)
{
    BEGIN(device);
    return copy_text(call.self, "model", text, size);
}

struct pci {
    char old_id[16];
    unsigned domain, bus, device, device_id, subsystem;
    char id[32];
};

int nvmlDeviceGetPciInfo_v3(const struct device *device, struct pci *pci)
{
    BEGIN(device);
    *pci = (struct pci){ .bus = (unsigned)number(call.card, "bus") };
    snprintf(pci->id, sizeof pci->id, "00000000:%02X:00.0", pci->bus);
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(const struct device *device, unsigned rates[2])
{
    BEGIN(device);
    if (!has(call.self, "utilization"))
        return NOT_SUPPORTED;
    rates[0] = (unsigned)number(call.self, "utilization");
    rates[1] = (unsigned)number(call.self, "memory_utilization");
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(const struct device *device, uint64_t memory[3])
{
    BEGIN(device);
    memory[0] = (uint64_t)number(call.self, "memory_total");
    memory[2] = (uint64_t)(number(call.self, "memory_used") + number(call.self, "memory_reserved"));
    memory[1] = memory[0] - memory[2];
    return SUCCESS;
}

struct memory {
    unsigned version;
    uint64_t total, reserved, free, used;
};

int nvmlDeviceGetMemoryInfo_v2(const struct device *device, struct memory *memory)
{
    BEGIN(device);
    if (memory->version != 0x02000028)
        return VERSION_MISMATCH;
    memory->total = (uint64_t)number(call.self, "memory_total");
    memory->reserved = (uint64_t)number(call.self, "memory_reserved");
    memory->used = (uint64_t)number(call.self, "memory_used");
    memory->free = memory->total - memory->reserved - memory->used;
    return SUCCESS;
}

int nvmlDeviceGetTemperature(const struct device *device, int sensor, unsigned *celsius)
{
    BEGIN(device);
    *celsius = (unsigned)number(call.self, "temperature");
    return sensor == 0 && has(call.self, "temperature") ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetTotalEccErrors(const struct device *device, int type, int counter, uint64_t *count)
{
    BEGIN(device);
    const json_t *value = json_array_get(json_object_get(call.self, "ecc"), type);
    *count = (uint64_t)json_number_value(value);
    return value && counter == 0 ? SUCCESS : NOT_SUPPORTED;
}

int nvmlDeviceGetMigMode(const struct device *device, unsigned *current, unsigned *pending)
{
    BEGIN(device);
    *current = *pending = has(call.card, "mig_devices");
    return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const struct device *device, unsigned *count)
{
    BEGIN(device);
    *count = SLOT_LIMIT;
    return SUCCESS;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const struct device *device, unsigned slot,
                                        struct device **found)
{
    BEGIN(device);
    if (slot >= SLOT_LIMIT || !json_array_get(json_object_get(call.card, "mig_devices"), slot))
        return NOT_FOUND;
    *found = device_at(device->card, (int)slot);
    return SUCCESS;
}

struct attributes {
    unsigned multiprocessors, engines[5], instance_slices, compute_slices;
    uint64_t memory_mb;
};

int nvmlDeviceGetAttributes_v2(const struct device *device, struct attributes *attributes)
{
    BEGIN(device);
    if (device->slot < 0)
        return NOT_SUPPORTED;
    *attributes = (struct attributes){
        .multiprocessors = (unsigned)number(call.self, "multiprocessors"),
        .instance_slices = (unsigned)number(call.self, "slices"),
        .compute_slices = (unsigned)number(call.self, "compute_slices"),
        .memory_mb = (uint64_t)number(call.self, "memory_total") >> 20,
    };
    return SUCCESS;
}
