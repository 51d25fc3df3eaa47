/* A node learns a job's GPUs from variables that the job's owner can set, so the scheduler's count
 * wins, whether it is higher or lower. */
#include "model/record/gpus.h"

#include "util/number.h"

/* A share above this counts as the whole GPU, since a job may briefly overlap with the next. */
#define WHOLE_SHARE 0.98
#define ROUNDING 1e-6

static double cards_of(const struct item *gpu)
{
    return known_or(gpu->values[JOB_GPU_FRACTION], 1) * known_or(gpu->values[JOB_GPU_SHARE], 1);
}

static void set_share(struct job_usage *node, struct item *gpu, double share)
{
    double *values = gpu->values;
    node->values[JOB_GPUS] +=
        known_or((share - values[JOB_GPU_SHARE]) * values[JOB_GPU_FRACTION], 0);
    values[JOB_GPU_SHARE] = share;
}

static void round_shares(struct job_usage *node)
{
    ITEMS_FOREACH (gpu, &node->gpus)
        if (gpu->values[JOB_GPU_SHARE] > WHOLE_SHARE)
            set_share(node, gpu, 1);
    /* Advice rounds cards up, so the sum must not be a hair above a whole number. */
    if (fabs(node->values[JOB_GPUS] - round(node->values[JOB_GPUS])) < ROUNDING)
        node->values[JOB_GPUS] = round(node->values[JOB_GPUS]);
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
        const struct job_usage *node = record->nodes->pdata[n];
        ITEMS_FOREACH (gpu, &node->gpus) {
            if (gpu->held == HELD_NO)
                continue;
            seen.count++;
            seen.cards += cards_of(gpu);
            seen.unshared += gpu->kind == GPU_KIND_MIG ? job_usage_gpu_cards(gpu) : 1;
            seen.confirmed &= node->values[JOB_USAGE_GPUS_CONFIRMED] > 0;
        }
    }
    return seen;
}

/* Accounting may count a slice or a shared GPU as a whole one. The nodes then know better, but only
 * if the scheduler itself has told them which devices those are. */
static double granted_cards(const struct record *record, const struct accounting_entry *entry,
                            const struct seen_devices *seen)
{
    double cards = entry->values[ENTRY_GPUS];
    double devices = entry->values[ENTRY_GPU_DEVICES];
    /* The count of devices is that of a resized run's last size, so the nodes cannot refine it. */
    if (!record->nodes->len || (entry->sizes->len > 0 && known(cards)))
        return cards;
    /* A scheduler that counts devices leaves shards out of that count, so ignore sharing then. */
    double finer = known(devices) ? seen->unshared : record_sum_whole(record, JOB_GPUS);
    if (seen->confirmed && seen->count > 0 && seen->count == known_or(devices, cards) &&
        known(finer) && !record_is_partial(record))
        return finer;
    return known_or(cards, devices);
}

/* Scales the shares to what the scheduler granted, so that measured hours do not exceed held
 * ones. */
static void scale_shares(struct job_usage *node, double scale)
{
    ITEMS_FOREACH (gpu, &node->gpus) {
        if (gpu->held == HELD_NO)
            continue;
        set_share(node, gpu, fmin(known_or(gpu->values[JOB_GPU_SHARE], 1) * scale, 1));
        if (scale == 0) {
            gpu->held = HELD_NO;
            gpu->values[JOB_GPU_SHARE] = UNKNOWN;
        }
    }
    round_shares(node);
}

void record_scale_gpus(struct job_usage *node, double gpu_scale)
{
    round_shares(node);
    if (known(gpu_scale))
        scale_shares(node, gpu_scale);
}

static double held_cards(struct record *record, const struct accounting_entry *entry)
{
    for (unsigned n = 0; n < record->nodes->len; n++)
        round_shares(record->nodes->pdata[n]);
    struct seen_devices seen = count_devices(record);
    double granted = entry ? granted_cards(record, entry, &seen) : UNKNOWN;
    if (!known(granted))
        return record_sum_known(record, JOB_GPUS);
    double scale = granted / seen.cards;
    /* What is missing may be on the nodes that were not seen. */
    bool differs = scale < 1 - ROUNDING || (scale > 1 + ROUNDING && !record_is_partial(record));
    record->gpu_scale = differs ? fmin(scale, G_MAXDOUBLE) : UNKNOWN;
    for (unsigned n = 0; differs && n < record->nodes->len; n++)
        scale_shares(record->nodes->pdata[n], scale);
    return granted;
}

/* Returns the seconds for which the device's utilization was known, times its fraction of a
 * card. */
static double add_device(struct record *record, const struct job_usage *node,
                         const struct item *gpu)
{
    double *values = record->values, utilization = job_usage_gpu_utilization(gpu);
    double fraction = known_or(gpu->values[JOB_GPU_FRACTION], 1);
    if (!record->gpu_model && *gpu->labels[GPU_MODEL])
        record->gpu_model = g_strdup(gpu->labels[GPU_MODEL]);
    if (record_is_running(record)) {
        double idle = job_usage_idle_now(node, gpu->values[JOB_GPU_SHARE], SERIES_GPU_UTILIZATION,
                                         gpu->labels[GPU_LABEL]);
        values[RECORD_GPUS_IDLE_NOW] = add_known(values[RECORD_GPUS_IDLE_NOW], fraction * idle);
    }
    if (!known(utilization))
        return 0;
    double measured = gpu->values[JOB_GPU_MEASURED], busy = gpu->values[JOB_GPU_BUSY];
    values[RECORD_GPU_MEASURED] = add_known(values[RECORD_GPU_MEASURED], cards_of(gpu) * measured);
    values[RECORD_GPU_SECONDS] = add_known(values[RECORD_GPU_SECONDS], fraction * busy);
    values[RECORD_GPUS_USED] = add_known(values[RECORD_GPUS_USED], busy > 0);
    values[RECORD_GPU_UTILIZATION_BEST] = fmax(values[RECORD_GPU_UTILIZATION_BEST], utilization);
    return fraction * measured;
}

void record_set_gpus(struct record *record, const struct accounting_entry *entry)
{
    double *values = record->values, device_seconds = 0;
    values[JOB_GPUS] = held_cards(record, entry);
    for (unsigned n = 0; n < record->nodes->len; n++) {
        const struct job_usage *node = record->nodes->pdata[n];
        ITEMS_FOREACH (gpu, &node->gpus)
            if (gpu->held != HELD_NO)
                device_seconds += add_device(record, node, gpu);
    }
    if (!record->gpu_model && entry)
        record->gpu_model = g_strdup(entry->gpu_model);
    values[RECORD_GPU_HELD] = values[JOB_GPUS] * values[RECORD_WALL];
    values[RECORD_GPU_UTILIZATION] = values[RECORD_GPU_SECONDS] / device_seconds;
    double waste = values[RECORD_GPU_MEASURED] - values[RECORD_GPU_SECONDS];
    values[RECORD_GPU_WASTE] = waste < 0 ? 0 : waste;
}
