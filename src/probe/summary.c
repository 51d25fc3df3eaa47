#include "probe/summary.h"

#include "scheduler/manager.h"

static const char *plural(unsigned count)
{
    return count == 1 ? "" : "s";
}

char *summary_of_jobs(const struct snapshot *snapshot)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (const struct manager *const *manager = managers; *manager; manager++) {
        unsigned count = 0;
        for (unsigned i = 0; i < snapshot->jobs->len; i++)
            count += ((const struct job *)snapshot->jobs->pdata[i])->manager == (*manager)->name;
        if (count)
            g_string_append_printf(text, "%s%u %s job%s", text->len ? ", " : "", count,
                                   (*manager)->title, plural(count));
    }
    return g_strdup(text->len ? text->str : "no jobs");
}

char *summary_of_gpus(const struct gpu_reading *reading)
{
    if (reading->presence != GPUS_LISTED)
        return g_strdup(reading->presence == GPUS_NONE ? "no GPUs" : "GPUs that cannot be read");
    unsigned instances = 0;
    for (unsigned i = 0; i < reading->gpus->len; i++)
        instances += gpu_is_instance(reading->gpus->pdata[i]);
    unsigned cards = reading->gpus->len - instances;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u GPU%s", cards, plural(cards));
    if (instances)
        g_string_append_printf(text, " with %u MIG instance%s", instances, plural(instances));
    if (*reading->backend)
        g_string_append_printf(text, " through %s", reading->backend);
    return g_string_free(text, FALSE);
}
