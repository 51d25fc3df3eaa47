/* Writes advice as #SBATCH lines. A program may depend on its number of tasks, so CPUs change
 * through --cpus-per-task. sbatch refuses --mem beside --mem-per-cpu, so memory keeps the job's
 * wording. */
#include "scheduler/script/directives.h"

#include "scheduler/slurm/options.h"
#include "scheduler/slurm/slurm.h"
#include "util/number.h"

#define LINE(out, format, ...)                                                                     \
    g_string_append_printf((out)->lines, "#SBATCH " format "\n", __VA_ARGS__)

static bool set_cpus(struct request *request, double cpus, bool serial)
{
    double tasks = known_or(request->tasks, 1), threads = request->threads_per_core;
    double asked = tasks * request->cpus_per_task;
    /* With nothing said of tasks, mpirun may well start a rank on each CPU. */
    if (request->nodes > 1 && !known(asked))
        return false;
    /* Under --hint=nomultithread each CPU that is asked for is a whole core. */
    double unit = known(asked) ? CLAMP(floor(request->cpus / asked), 1, threads) : 1;
    if (serial)
        tasks = 1;
    double each = ceil(cpus / unit / tasks);
    /* Asking for one CPU gives a whole core, but only some sites add the sibling's memory. */
    if (cpus <= threads && !known(request->memory_parts))
        each = 1;
    double result = ceil(each * tasks * unit / threads) * threads;
    if (cpus < request->cpus && result >= request->cpus)
        return false;

    if (known(request->tasks) || !known(request->cpus_per_task))
        request->tasks = tasks;
    request->cpus_per_task = each;
    request->cpus = result;
    if (known(request->memory_parts))
        request->memory_parts = each * tasks;
    return true;
}

static void write_memory(const struct request *request, struct directives *out)
{
    LINE(out, "%s=%s", known(request->memory_parts) ? "--mem-per-cpu" : "--mem",
         directive_size(request->memory / known_or(request->memory_parts, 1), "M", "G").text);
}

static void write_gpus(const struct request *request, struct directives *out)
{
    if (request->mig_profile)
        LINE(out, "--gres=gpu:%s%s:1", request->mig_prefix ?: "", request->mig_profile);
    else
        LINE(out, "--gres=gpu:%.0f", request->gpus);
    if (!request->mig_profile && request->gpus > 0)
        g_string_append(out->notes, " Keep the GPU type, if you name one.");
}

/* Options that the job may have had without our knowing, and that cannot stand beside ours. */
static void note_conflicts(const struct request *request, unsigned items, GString *notes)
{
    bool gpus = known(request->gpus),
         whole_memory = items & REQUEST_MEMORY && !known(request->memory_parts);
    const char *names[] = {
        items & REQUEST_GPUS ? "--gpus, --gpus-per-node, --gpus-per-task" : NULL,
        items & REQUEST_CPUS && gpus ? "--cpus-per-gpu" : NULL,
        whole_memory && gpus ? "--mem-per-gpu" : NULL,
        whole_memory && !known(request->cpus) ? "--mem-per-cpu" : NULL,
    };
    size_t before = notes->len;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names[i])
            g_string_append_printf(notes, "%s%s", notes->len > before ? " or " : " Remove any ",
                                   names[i]);
    if (notes->len > before)
        g_string_append(notes, " line.");
}

static void write_lines(const struct request *request, unsigned items, struct directives *out)
{
    /* Pin the node count. On fewer nodes, more tasks would share one --mem. On more, a large task
     * would lose the --mem-per-cpu that its neighbours leave unused, and each node would add
     * --gres. */
    bool may_spread = request->nodes > 1 || request->tasks > 1;
    bool keep_spread =
        may_spread &&
        (items & REQUEST_GPUS ||
         (items & REQUEST_MEMORY && (request->nodes > 1 || known(request->memory_parts))));
    if (items & REQUEST_NODES || keep_spread)
        LINE(out, "--nodes=%.0f", request->nodes);
    /* The number of tasks may have come from --ntasks-per-gpu, so state it. */
    if (items & REQUEST_GPUS && request->all_tasks > 1 && request->nodes > 1)
        LINE(out, "--ntasks=%.0f", request->all_tasks);
    else if (known(request->tasks) && request->nodes == 1 &&
             (items & (REQUEST_NODES | REQUEST_GPUS) ||
              (items & REQUEST_CPUS && request->tasks == 1)))
        LINE(out, "--ntasks=%.0f", request->tasks);
    /* Keep spare CPUs outside any task, since mpirun counts each of them as a slot. */
    if (items & REQUEST_CPUS && request_has_spare_cpus(request))
        LINE(out, "--mincpus=%.0f", ceil(request->cpus / request->threads_per_cpu));
    else if (items & REQUEST_CPUS)
        LINE(out, "--cpus-per-task=%.0f", known_or(request->cpus_per_task, 1));
    if (items & REQUEST_GPUS)
        write_gpus(request, out);
    if (items & REQUEST_MEMORY)
        write_memory(request, out);
    if (items & REQUEST_TIME)
        LINE(out, "--time=%s:00", directive_hours(request->time).text);
    note_conflicts(request, items, out->notes);
}

const struct script_format slurm_script_format = { set_cpus, write_lines, &slurm_syntax,
                                                   slurm_apply, .gives_spare_cpus = true };
