/* Lists the processes on a GPU through NVML, with whichever version of the calls the driver has. */
#include "node/sources/gpu/device.h"
#include "node/sources/gpu/nvidia/nvml/card.h"
#include "util/number.h"

/* The longest entry that any driver has written, so that a wrong guess overruns nothing. */
#define ENTRY_ROOM 32

typedef int list_call(nv_device *, unsigned *, void *);

struct list_calls {
    list_call *v1, *v2, *v3;
};

/* Some drivers of the 535 series made _v3's entries longer. The buffer began as zeros, so data past
 * the end of count short entries shows that they are the long kind. */
static size_t stride_of_v3(const char *entries, size_t count)
{
    for (size_t at = count * sizeof(struct nv_process); at < count * ENTRY_ROOM; at++)
        if (entries[at])
            return ENTRY_ROOM;
    return sizeof(struct nv_process);
}

/* Every version of the call has what we need, so those whose layout never changed are tried
 * first. */
static int read_list(nv_device *device, struct list_calls calls, struct gpu_process kind,
                     struct gpu *gpu)
{
    g_autofree char *entries = g_malloc0_n(GPU_PROCESS_LIMIT, ENTRY_ROOM);
    unsigned count = GPU_PROCESS_LIMIT;
    size_t stride = sizeof(struct nv_process);
    int code = calls.v2 ? calls.v2(device, &count, entries) : NV_FUNCTION_NOT_FOUND;
    if (code == NV_FUNCTION_NOT_FOUND && calls.v1) {
        count = GPU_PROCESS_LIMIT;
        stride = sizeof(struct nv_process_v1);
        code = calls.v1(device, &count, entries);
    }
    if (code == NV_FUNCTION_NOT_FOUND && calls.v3) {
        count = GPU_PROCESS_LIMIT;
        code = calls.v3(device, &count, entries);
        stride = stride_of_v3(entries, MIN(count, GPU_PROCESS_LIMIT));
    }
    for (unsigned i = 0; code == NV_SUCCESS && i < MIN(count, GPU_PROCESS_LIMIT); i++) {
        const struct nv_process_v1 *entry = (void *)(entries + i * stride);
        kind.pid = gpu_number(entry->pid);
        kind.memory_bytes = (double)entry->memory;
        kind.utilization = UNKNOWN;
        gpu_add_process(gpu, kind);
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_autofree
    return code;
}

#define READ_LIST(name, ...)                                                                       \
    read_list(device,                                                                              \
              (struct list_calls){ nv_library.name, nv_library.name##_v2, nv_library.name##_v3 },  \
              (struct gpu_process){ __VA_ARGS__ }, gpu)

/* Many devices have no graphics or no MPS, and so no such processes. */
static bool read_or_absent(struct nvml_card *card, int code)
{
    return nvml_ok(card, code) || code == NV_NOT_SUPPORTED || code == NV_FUNCTION_NOT_FOUND ||
           code == NV_INVALID_ARGUMENT;
}

void nvml_read_processes(struct nvml_card *card, nv_device *device, struct gpu *gpu)
{
    bool whole =
        nvml_ok(card, READ_LIST(nvmlDeviceGetComputeRunningProcesses, 0)) &&
        read_or_absent(card,
                       READ_LIST(nvmlDeviceGetGraphicsRunningProcesses, .graphics_only = true)) &&
        read_or_absent(card,
                       READ_LIST(nvmlDeviceGetMPSComputeRunningProcesses, .mps_client = true));
    if (!whole)
        g_clear_pointer(&gpu->processes, g_array_unref);
}
