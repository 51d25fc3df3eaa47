#include "model/gpu.h"

#include "util/number.h"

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

void gpu_label_item(const struct gpu *gpu, const struct items *list, struct item *item)
{
    items_set_label(list, item, GPU_LABEL, gpu->label);
    items_set_label(list, item, GPU_MODEL, gpu->model);
    items_set_label(list, item, GPU_PROFILE, gpu->profile);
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
