/* Writes advice as #BSUB lines. Sizes carry their unit, since a bare number is in the site's
 * LSF_UNIT_FOR_LIMITS. */
#include "scheduler/script/directives.h"

#include "scheduler/lsf/lsf.h"
#include "util/number.h"

#define LINE(out, format, ...)                                                                     \
    g_string_append_printf((out)->lines, "#BSUB " format "\n", __VA_ARGS__)

static bool set_cpus(struct request *request, double cpus, bool serial G_GNUC_UNUSED)
{
    /* With affinity[core(8)], -n counts tasks, and each of them gets the cores. */
    if (known(request->cpus_per_task)) {
        double tasks = ceil(request->cpus / request->cpus_per_task), each = ceil(cpus / tasks);
        if (each == request->cpus_per_task)
            return false;
        request->cpus_per_task = each;
        request->cpus = each * tasks;
        return true;
    }
    /* Slots on several hosts are ranks. */
    if (request->nodes > 1)
        return false;
    request->cpus = cpus;
    if (known(request->memory_parts))
        request->memory_parts = cpus;
    return true;
}

static void write_memory(const struct request *request, struct directives *out)
{
    struct short_text size =
        directive_size(request->memory / known_or(request->memory_parts, 1), "MB", "GB");
    LINE(out, "-M %s", size.text);
    LINE(out, "-R \"rusage[mem=%s%s]\"", size.text, known(request->memory_parts) ? "" : "/host");
}

static void write_gpus(const struct request *request, struct directives *out)
{
    /* A bare count is for each task at a site that reserves resources by the task. */
    if (request->mig_profile) {
        LINE(out, "-gpu \"num=1/host:mig=%.0f\"", g_ascii_strtod(request->mig_profile, NULL));
    } else if (request->gpus > 0) {
        LINE(out, "-gpu \"num=%.0f/host\"", request->gpus);
        g_string_append(out->notes, " Keep the other options of your -gpu line.");
    } else {
        g_string_append(out->notes, " Remove the -gpu line.");
        out->remove = "-gpu";
    }
}

static void write_lines(const struct request *request, unsigned items, struct directives *out)
{
    bool by_affinity = known(request->cpus_per_task);
    if (items & REQUEST_NODES || (items & REQUEST_CPUS && !by_affinity))
        LINE(out, "-n %.0f", ceil(request->cpus / known_or(request->cpus_per_task, 1)));
    if (items & REQUEST_CPUS && by_affinity)
        LINE(out, "-R \"affinity[core(%.0f)]\"", request->cpus_per_task);
    if (items & REQUEST_NODES) {
        LINE(out, "-R \"span[hosts=%.0f]\"", request->nodes);
        g_string_append(out->notes, " Remove any other span[].");
    }
    if (items & REQUEST_GPUS)
        write_gpus(request, out);
    if (items & REQUEST_MEMORY)
        write_memory(request, out);
    if (items & REQUEST_TIME)
        LINE(out, "-W %s", directive_hours(request->time).text);
}

const struct script_format lsf_script_format = { set_cpus, write_lines, &lsf_syntax, lsf_apply,
                                                 .may_count_per_slot = true };
