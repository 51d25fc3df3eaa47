#include "node/sources/energy/gpu_fractions.h"

#include "node/jobs/tracker.h"
#include "util/number.h"

#define ROUNDING 1e-6

struct sharer {
    struct tracked_job *job;
    double share, utilization;
    bool holds, present; /* it has a process there */
};

/* A job that uses a device without holding it weighs as much as a sole holder. Where the other jobs
 * are not known, it weighs its fraction of the device's processes, and leaves them the rest. */
static double share_of(const struct job_gpu *entry, bool one_job)
{
    const GArray *processes = entry->gpu->processes;
    double unheld = one_job && processes ? (double)entry->processes / processes->len : 1;
    return known_or(entry->values[JOB_GPU_SHARE], known_or(unheld, 1));
}

static GArray *sharers_of(const struct gpu *device, const GPtrArray *jobs, bool one_job)
{
    GArray *sharers = g_array_new(FALSE, FALSE, sizeof(struct sharer));
    for (unsigned j = 0; j < jobs->len; j++) {
        struct tracked_job *job = jobs->pdata[j];
        for (unsigned i = 0; i < job->job.gpus->len; i++) {
            const struct job_gpu *entry = &g_array_index(job->job.gpus, struct job_gpu, i);
            if (entry->gpu != device)
                continue;
            const struct sharer sharer = { job, share_of(entry, one_job),
                                           entry->values[JOB_GPU_UTILIZATION],
                                           entry->held == HELD_YES, entry->processes > 0 };
            g_array_append_val(sharers, sharer);
        }
    }
    return sharers;
}

/* If the holders' shares add up to more than the device, some claim is false. Then only the jobs
 * that have processes on the device are kept. */
static void drop_absent_claimants(GArray *sharers)
{
    double claimed = 0;
    bool any_present = false;
    for (unsigned i = 0; i < sharers->len; i++) {
        const struct sharer *sharer = &g_array_index(sharers, struct sharer, i);
        claimed += sharer->holds ? sharer->share : 0;
        any_present |= sharer->holds && sharer->present;
    }
    for (unsigned i = sharers->len; claimed > 1 + ROUNDING && any_present && i-- > 0;)
        if (!g_array_index(sharers, struct sharer, i).present)
            g_array_remove_index(sharers, i);
}

/* Divides by utilization if every sharer's is known and one is busy; otherwise by what each
 * holds. */
static void divide(GArray *parts, const struct gpu *device, double of_card, const GPtrArray *jobs,
                   bool one_job)
{
    g_autoptr(GArray) sharers = sharers_of(device, jobs, one_job);
    drop_absent_claimants(sharers);
    double shares = 0, utilization = 0;
    for (unsigned i = 0; i < sharers->len; i++) {
        shares += g_array_index(sharers, struct sharer, i).share;
        utilization += g_array_index(sharers, struct sharer, i).utilization;
    }
    bool alone = sharers->len == 1 && shares >= 1;
    /* Where the other jobs are not known, the device's own figure tells whether they are busy. */
    bool busy =
        utilization > 0 || (one_job && known(utilization) && device->values[GPU_UTILIZATION] > 0);
    for (unsigned i = 0; i < sharers->len; i++) {
        const struct sharer *sharer = &g_array_index(sharers, struct sharer, i);
        double part = !alone && busy
                          ? sharer->utilization / fmax(utilization, device->values[GPU_UTILIZATION])
                          : sharer->share / fmax(shares, 1);
        const struct gpu_part entry = { sharer->job, of_card * part,
                                        alone && of_card == 1 && !one_job };
        g_array_append_val(parts, entry);
    }
}

GArray *gpu_fractions(const struct gpu_reading *reading, unsigned place, const GPtrArray *jobs,
                      bool one_job)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct gpu_part));
    struct gpu **devices = (struct gpu **)reading->gpus->pdata + place;
    unsigned instances = 0;
    double slices = 0;
    while (place + instances + 1 < reading->gpus->len && gpu_is_instance(devices[instances + 1]))
        slices += devices[++instances]->fraction;
    /* As in gpu/totals.c, a card's instances share all of its energy, that of unused slices too. */
    for (unsigned i = 1; i <= instances; i++)
        divide(parts, devices[i], known_or(devices[i]->fraction / slices, 1.0 / instances), jobs,
               one_job);
    if (parts->len == 0)
        divide(parts, devices[0], 1, jobs, one_job);
    return parts;
}
