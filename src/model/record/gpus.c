/* A node learns a job's GPUs from variables that the job's owner can set, so the scheduler's count
 * stands, be it higher or lower. */
#include "model/record/gpus.h"

#include "util/number.h"

/* So a job may share a GPU with the next for a moment, and has still held all of it. */
#define WHOLE_SHARE 0.98
#define ROUNDING 1e-6

static struct part_gpu *gpu_at(const struct part *node, unsigned index)
{
    return &g_array_index(node->gpus, struct part_gpu, index);
}

static double cards_of(const struct part_gpu *gpu)
{
    return known_or(gpu->values[PART_GPU_FRACTION], 1) * known_or(gpu->values[PART_GPU_SHARE], 1);
}

static void set_share(struct part *node, struct part_gpu *gpu, double share)
{
    double *values = gpu->values;
    node->values[PART_GPUS] +=
        known_or((share - values[PART_GPU_SHARE]) * values[PART_GPU_FRACTION], 0);
    values[PART_GPU_SHARE] = share;
}

static void round_shares(struct part *node)
{
    for (unsigned i = 0; i < node->gpus->len; i++)
        if (gpu_at(node, i)->values[PART_GPU_SHARE] > WHOLE_SHARE)
            set_share(node, gpu_at(node, i), 1);
    /* Advice rounds cards up, so the sum must not be a hair above a whole number. */
    if (fabs(node->values[PART_GPUS] - round(node->values[PART_GPUS])) < ROUNDING)
        node->values[PART_GPUS] = round(node->values[PART_GPUS]);
}

/* The devices that the nodes do not rule out as the job's. */
struct seen_devices {
    double count, cards;
    double unshared; /* their cards, if no other job had a share of any */
    bool confirmed;
};

static struct seen_devices count_devices(const struct record *record)
{
    struct seen_devices seen = { .confirmed = true };
    for (unsigned n = 0; n < record->nodes->len; n++) {
        const struct part *node = record->nodes->pdata[n];
        for (unsigned g = 0; g < node->gpus->len; g++) {
            const struct part_gpu *gpu = gpu_at(node, g);
            if (gpu->held == HELD_NO)
                continue;
            seen.count++;
            seen.cards += cards_of(gpu);
            seen.unshared += gpu->kind == GPU_KIND_MIG ? part_gpu_cards(gpu) : 1;
            seen.confirmed &= node->values[PART_GPUS_CONFIRMED] > 0;
        }
    }
    return seen;
}

/* Accounting may count a slice or a shared GPU as a whole one. The nodes then know better, but only
 * if the scheduler itself has told them which devices those are. */
static double granted_cards(const struct record *record, const struct verdict *verdict,
                            const struct seen_devices *seen)
{
    double cards = verdict->values[VERDICT_GPUS];
    double devices = verdict->values[VERDICT_GPU_DEVICES];
    if (!record->nodes->len)
        return cards;
    /* Where the scheduler counts devices, it counts shares apart from them. */
    double finer = known(devices) ? seen->unshared : record_sum_whole(record, PART_GPUS);
    if (seen->confirmed && seen->count > 0 && seen->count == known_or(devices, cards) &&
        known(finer) && !record_is_partial(record))
        return finer;
    return known_or(cards, devices);
}

/* So that the hours whose use is known are some of those that were granted. */
static void scale_shares(struct part *node, double scale)
{
    for (unsigned i = 0; i < node->gpus->len; i++) {
        struct part_gpu *gpu = gpu_at(node, i);
        if (gpu->held == HELD_NO)
            continue;
        set_share(node, gpu, fmin(known_or(gpu->values[PART_GPU_SHARE], 1) * scale, 1));
        if (scale == 0) {
            gpu->held = HELD_NO;
            gpu->values[PART_GPU_SHARE] = UNKNOWN;
        }
    }
    round_shares(node);
}

static double held_cards(struct record *record, const struct verdict *verdict)
{
    for (unsigned n = 0; n < record->nodes->len; n++)
        round_shares(record->nodes->pdata[n]);
    struct seen_devices seen = count_devices(record);
    double granted = verdict ? granted_cards(record, verdict, &seen) : UNKNOWN;
    if (!known(granted))
        return record_sum_known(record, PART_GPUS);
    double scale = granted / seen.cards;
    /* What is missing may be on the nodes that were not seen. */
    bool differs = scale < 1 - ROUNDING || (scale > 1 + ROUNDING && !record_is_partial(record));
    for (unsigned n = 0; differs && n < record->nodes->len; n++)
        scale_shares(record->nodes->pdata[n], scale);
    return granted;
}

/* Returns the seconds for which the device's utilization was known, times its part of a card. */
static double add_device(struct record *record, const struct part *node, const struct part_gpu *gpu)
{
    double *values = record->values, utilization = part_gpu_utilization(gpu);
    double fraction = known_or(gpu->values[PART_GPU_FRACTION], 1);
    if (!record->gpu_model && *gpu->model)
        record->gpu_model = g_strdup(gpu->model);
    values[RECORD_GPU_MEMORY_PEAK] =
        fmax(values[RECORD_GPU_MEMORY_PEAK], gpu->values[PART_GPU_MEMORY_PEAK]);
    if (record_is_running(record)) {
        double idle =
            part_idle_now(node, gpu->values[PART_GPU_SHARE], SERIES_GPU_UTILIZATION, gpu->label);
        values[RECORD_GPUS_IDLE_NOW] = add_known(values[RECORD_GPUS_IDLE_NOW], fraction * idle);
    }
    if (!known(utilization))
        return 0;
    double measured = gpu->values[PART_GPU_MEASURED], busy = gpu->values[PART_GPU_BUSY];
    values[RECORD_GPU_MEASURED] = add_known(values[RECORD_GPU_MEASURED], cards_of(gpu) * measured);
    values[RECORD_GPU_SECONDS] = add_known(values[RECORD_GPU_SECONDS], fraction * busy);
    values[RECORD_GPUS_USED] = add_known(values[RECORD_GPUS_USED], busy > 0);
    values[RECORD_GPU_UTILIZATION_BEST] = fmax(values[RECORD_GPU_UTILIZATION_BEST], utilization);
    return fraction * measured;
}

void record_set_gpus(struct record *record, const struct verdict *verdict)
{
    double *values = record->values, device_seconds = 0;
    values[RECORD_GPUS] = held_cards(record, verdict);
    for (unsigned n = 0; n < record->nodes->len; n++) {
        const struct part *node = record->nodes->pdata[n];
        for (unsigned g = 0; g < node->gpus->len; g++)
            if (gpu_at(node, g)->held != HELD_NO)
                device_seconds += add_device(record, node, gpu_at(node, g));
    }
    if (!record->gpu_model && verdict)
        record->gpu_model = g_strdup(verdict->gpu_model);
    values[RECORD_GPU_HELD] = values[RECORD_GPUS] * values[RECORD_WALL];
    values[RECORD_GPU_UTILIZATION] = values[RECORD_GPU_SECONDS] / device_seconds;
    double waste = values[RECORD_GPU_MEASURED] - values[RECORD_GPU_SECONDS];
    values[RECORD_GPU_WASTE] = waste < 0 ? 0 : waste;
}
