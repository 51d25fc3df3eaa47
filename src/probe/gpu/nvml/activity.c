/* A spot value covers a second at most, so utilization comes from the driver's own samples. */
#include "probe/gpu/device.h"
#include "probe/gpu/nvml/card.h"
#include "util/number.h"

/* Holds at least one sample of the slowest card. A first reading looks back this far. */
#define RECENT_MICROSECONDS 1500000
#define SAMPLE_LIMIT 65536
#define SLACK 64 /* for samples that arrive between asking for the count and for them */

/* The driver stamps its samples with the wall clock, which can be set back. */
static nv_u64 window_start(nv_u64 last, nv_u64 now)
{
    return last == 0 || last > now ? now - RECENT_MICROSECONDS : last;
}

void nvml_fetch_history(struct nvml_card *card)
{
    nv_u64 since = card->history_time = window_start(card->history_time, g_get_real_time());
    int type = 0;
    unsigned count = 0;
    if (!card->device || !nvml_ok(card, NV(nvmlDeviceGetSamples, card->device,
                                           NV_UTILIZATION_SAMPLES, since, &type, &count, NULL)))
        return;
    unsigned room = count = MIN(count, SAMPLE_LIMIT) + SLACK;
    g_autofree struct nv_sample *samples = g_new0(struct nv_sample, room);
    if (!nvml_ok(card, NV(nvmlDeviceGetSamples, card->device, NV_UTILIZATION_SAMPLES, since, &type,
                          &count, samples)) ||
        type != NV_VALUE_UNSIGNED)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_autofree
        return;
    for (unsigned i = 0; i < MIN(count, room); i++) {
        card->history_time = MAX(card->history_time, samples[i].time);
        if (samples[i].time > since && samples[i].value <= 100) {
            card->history_sum += samples[i].value;
            card->history_count++;
        }
    }
}

void nvml_read_utilization(struct nvml_card *card, struct gpu *gpu)
{
    struct nv_utilization spot = { 0 };
    if (nvml_ok(card, NV(nvmlDeviceGetUtilizationRates, card->device, &spot))) {
        gpu_set(gpu, GPU_UTILIZATION, spot.gpu / 100.0);
        gpu_set(gpu, GPU_MEMORY_UTILIZATION, spot.memory / 100.0);
    }
    nvml_fetch_history(card);
    if (card->history_count > 0)
        gpu_set(gpu, GPU_UTILIZATION, card->history_sum / card->history_count / 100);
    card->history_sum = card->history_count = 0;
}

static double utilization_of(const struct gpu_process *process,
                             const struct nv_process_sample *samples, unsigned count)
{
    double sum = 0, valid = 0;
    bool seen = false;
    for (unsigned i = 0; i < count; i++) {
        if (samples[i].pid != (unsigned)process->pid)
            continue;
        seen = true;
        if (samples[i].sm <= 100) {
            sum += samples[i].sm;
            valid++;
        }
    }
    if (valid > 0)
        return sum / valid / 100;
    /* The driver leaves idle processes out, but may charge an MPS client's work to the server. */
    return seen || process->mps_client ? UNKNOWN : 0;
}

void nvml_read_process_utilization(struct nvml_card *card, struct gpu *gpu)
{
    nv_u64 now = g_get_real_time();
    /* A window shorter than the driver's period would make a busy process look idle. */
    nv_u64 since = MIN(window_start(card->process_time, now), now - RECENT_MICROSECONDS);
    card->process_time = now;
    if (!gpu->processes || gpu->processes->len == 0)
        return;
    unsigned count = 0, room = 0;
    g_autofree struct nv_process_sample *samples = NULL;
    int code = NV(nvmlDeviceGetProcessUtilization, card->device, NULL, &count, since);
    if (code == NV_INSUFFICIENT_SIZE || (code == NV_SUCCESS && count > 0)) {
        room = count = MIN(count, SAMPLE_LIMIT) + SLACK;
        samples = g_new0(struct nv_process_sample, room);
        code = NV(nvmlDeviceGetProcessUtilization, card->device, samples, &count, since);
    }
    if (code == NV_NOT_FOUND)
        count = 0;
    else if (!nvml_ok(card, code))
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_autofree
        return;
    /* On a busy card, no sample at all says nothing about who was idle. */
    if (count == 0 && gpu->values[GPU_UTILIZATION] > 0)
        return;
    for (unsigned i = 0; i < gpu->processes->len; i++) {
        struct gpu_process *process = &g_array_index(gpu->processes, struct gpu_process, i);
        process->utilization = utilization_of(process, samples, MIN(count, room));
    }
}
