/* Computes the utilization of a card and its processes from the driver's own samples, because an
 * instant reading covers a second at most. */
#include "node/sources/gpu/device.h"
#include "node/sources/gpu/nvidia/nvml/card.h"
#include "util/number.h"

/* This long a window has a sample from even the slowest card. A first reading looks back this
 * far. */
#define RECENT_MICROSECONDS 1500000
#define SAMPLE_LIMIT 65536
#define SLACK 64 /* for samples that arrive between asking for the count and for them */

/* Drivers stamp their samples with the wall clock or with the time since boot. No node has been up
 * for as long as this, and the wall clock passed it in 2001. */
#define EARLIEST_WALL_STAMP 1000000000000000ULL

/* Converts a steady time, which counts from boot, to the wall clock if wall is set. */
static nv_u64 stamp_of(gint64 steady, bool wall)
{
    return MAX(steady + (wall ? g_get_real_time() - g_get_monotonic_time() : 0), 0);
}

/* Fetches all the samples that the driver has kept, a hundred or so; *count is 0 if there are
 * none. */
static struct nv_sample *fetch_samples(struct nvml_card *card, unsigned *count)
{
    int type = 0;
    unsigned room = *count = 0;
    if (!card->device || !nvml_ok(card, NV(nvmlDeviceGetSamples, card->device,
                                           NV_UTILIZATION_SAMPLES, 0, &type, &room, NULL)))
        return NULL;
    *count = room = MIN(room, SAMPLE_LIMIT) + SLACK;
    struct nv_sample *samples = g_new0(struct nv_sample, room);
    bool fetched = nvml_ok(card, NV(nvmlDeviceGetSamples, card->device, NV_UTILIZATION_SAMPLES, 0,
                                    &type, count, samples));
    *count = fetched && type == NV_VALUE_UNSIGNED ? MIN(*count, room) : 0;
    return samples;
}

void nvml_fetch_history(struct nvml_card *card)
{
    gint64 now = g_get_monotonic_time(), from = card->history_time ?: now - RECENT_MICROSECONDS;
    card->history_time = now;
    unsigned count;
    g_autofree struct nv_sample *samples = fetch_samples(card, &count);
    nv_u64 newest = 0;
    for (unsigned i = 0; i < count; i++)
        newest = MAX(newest, samples[i].time);
    if (count == 0)
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_autofree
        return;
    /* Continue from the driver's last timestamp, which is exact unless its clock has been set
     * back. */
    bool wall = newest >= EARLIEST_WALL_STAMP;
    nv_u64 until = wall ? stamp_of(now + RECENT_MICROSECONDS, true) : newest;
    bool goes_on = card->history_stamp > 0 && card->history_stamp <= until;
    nv_u64 since = goes_on ? card->history_stamp : stamp_of(from, wall);
    card->history_stamp = since;
    for (unsigned i = 0; i < count; i++) {
        if (samples[i].time <= since || samples[i].time > until)
            continue;
        card->history_stamp = MAX(card->history_stamp, samples[i].time);
        if (samples[i].value <= 100) {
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

/* Gets the samples since a steady time, assuming that the driver stamps them with the wall clock
 * or, if wall is false, with the time since boot. False if it fails. */
static bool fetch_process_samples(struct nvml_card *card, gint64 from, bool wall, GArray *samples)
{
    nv_u64 since = stamp_of(from, wall);
    unsigned count = 0;
    int code = NV(nvmlDeviceGetProcessUtilization, card->device, NULL, &count, since);
    if (code == NV_INSUFFICIENT_SIZE || (code == NV_SUCCESS && count > 0)) {
        g_array_set_size(samples, count = MIN(count, SAMPLE_LIMIT) + SLACK);
        code =
            NV(nvmlDeviceGetProcessUtilization, card->device, (void *)samples->data, &count, since);
    }
    g_array_set_size(samples, code == NV_SUCCESS ? MIN(count, samples->len) : 0);
    /* A driver that uses the wall clock answers a time since boot with all its samples; drop
     * them. */
    for (unsigned i = samples->len; !wall && i-- > 0;)
        if (g_array_index(samples, struct nv_process_sample, i).time >= EARLIEST_WALL_STAMP)
            g_array_remove_index_fast(samples, i);
    return code == NV_NOT_FOUND || nvml_ok(card, code);
}

void nvml_read_process_utilization(struct nvml_card *card, struct gpu *gpu)
{
    gint64 now = g_get_monotonic_time();
    /* A window shorter than the driver's period would make a busy process look idle. */
    gint64 from = MIN(card->process_time ?: now, now - RECENT_MICROSECONDS);
    card->process_time = now;
    if (!gpu->processes || gpu->processes->len == 0)
        return;
    g_autoptr(GArray) samples = g_array_new(FALSE, TRUE, sizeof(struct nv_process_sample));
    if (!fetch_process_samples(card, from, true, samples) ||
        (samples->len == 0 && !fetch_process_samples(card, from, false, samples)))
        return;
    /* On a busy card, no sample at all says nothing about who was idle. */
    if (samples->len == 0 && gpu->values[GPU_UTILIZATION] > 0)
        return;
    for (unsigned i = 0; i < gpu->processes->len; i++) {
        struct gpu_process *process = &g_array_index(gpu->processes, struct gpu_process, i);
        process->utilization = utilization_of(process, (void *)samples->data, samples->len);
    }
}
