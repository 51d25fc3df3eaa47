/* Writes advice as #PBS lines. One select statement holds all but the time, and replaces any
 * earlier one. We do not know how a job on several nodes was cut into chunks, so it gets none. */
#include "scheduler/script/directives.h"

#include "scheduler/openpbs/openpbs.h"
#include "util/number.h"

static bool set_cpus(struct request *request, double cpus, bool serial G_GNUC_UNUSED)
{
    if (request->nodes > 1)
        return false;
    request->cpus = cpus;
    return true;
}

static void write_select(const struct request *request, struct directives *out)
{
    g_string_append_printf(out->lines, "#PBS -l select=1:ncpus=%.0f",
                           ceil(request->cpus / request->threads_per_cpu));
    if (known(request->memory))
        g_string_append_printf(out->lines, ":mem=%s",
                               directive_size(request->memory, "mb", "gb").text);
    if (known(request->gpus))
        g_string_append_printf(out->lines, ":ngpus=%.0f", request->gpus);
    g_string_append_c(out->lines, '\n');
    g_string_append(out->notes, " Keep the other parts of your select line, such as mpiprocs.");
}

static void write_lines(const struct request *request, unsigned items, struct directives *out)
{
    bool has_no_word = items & REQUEST_GPUS && request->mig_profile;
    if (items & ~REQUEST_TIME && request->nodes == 1 && known(request->cpus) && !has_no_word)
        write_select(request, out);
    if (items & REQUEST_TIME)
        g_string_append_printf(out->lines, "#PBS -l walltime=%s:00\n",
                               directive_hours(request->time).text);
}

const struct script_format openpbs_script_format = { set_cpus, write_lines, &openpbs_syntax,
                                                     .apply = openpbs_apply };
