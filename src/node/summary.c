#include "node/summary.h"

#include "scheduler/scheduler.h"
#include "util/text.h"

char *summary_of_jobs(const struct snapshot *snapshot)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++) {
        unsigned count = 0;
        for (unsigned i = 0; i < snapshot->jobs->len; i++)
            count +=
                ((const struct job *)snapshot->jobs->pdata[i])->scheduler == (*scheduler)->name;
        if (count)
            g_string_append_printf(text, "%s%u %s job%s", text->len ? ", " : "", count,
                                   (*scheduler)->title, plural(count));
    }
    return g_strdup(text->len ? text->str : "no jobs");
}

char *summary_of_gpus(const struct gpu_reading *reading)
{
    if (reading->presence != GPUS_LISTED)
        return g_strdup(reading->presence == GPUS_NONE ? "no GPUs" : "GPUs that cannot be read");
    unsigned cards = gpu_count_cards(reading, NULL), slices = 0;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        slices += gpu_is_mig_slice(reading->gpus->pdata[i]);
    unsigned partitions = reading->gpus->len - cards - slices;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u GPU%s", cards, plural(cards));
    if (slices)
        g_string_append_printf(text, " with %u MIG instance%s", slices, plural(slices));
    if (partitions)
        g_string_append_printf(text, " %s %u partition%s", slices ? "and" : "with", partitions,
                               plural(partitions));
    if (*reading->backend)
        g_string_append_printf(text, " through %s", reading->backend);
    return g_string_free(text, FALSE);
}
