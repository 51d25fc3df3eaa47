/* A step that asks for more than the job has does not start. And one that takes all of the job's
 * memory, CPUs or GPUs makes the others wait, so that steps which ran side by side would run one
 * after the other, and into the time limit. */
#include "scheduler/slurm/steps.h"

#include <string.h>

#include "scheduler/script/commands.h"
#include "scheduler/slurm/options.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

/* The step may use all of the job's memory, and keeps none of it from other steps. */
#define SHARED_MEMORY "--mem=0"

struct fitting {
    struct script *script;
    const struct script *advice;
    struct slurm_shape before, after;
    bool side_by_side;
};

/* One call's options, after its mark. */
struct step {
    struct script_option *mark, *end;
    double tasks; /* on a node; unknown if it has those of the job */
};

#define STEP_FOREACH(option, step)                                                                 \
    for (struct script_option * (option) = (step)->mark + 1; (option) < (step)->end; (option)++)

static double count_of(const struct script *script, const char *name)
{
    return parse_count(script_value(script, name));
}

struct slurm_shape slurm_shape_of(const struct script *script)
{
    double nodes = fmax(g_ascii_strtod(script_value(script, "--nodes") ?: "", NULL), 1);
    double each = fmax(count_of(script, "--ntasks-per-node"), count_of(script, "--tasks-per-node"));
    return (struct slurm_shape){ nodes,
                                 known_or(count_of(script, "--ntasks"), nodes * known_or(each, 1)),
                                 count_of(script, "--cpus-per-task") };
}

static double tasks_on_node(const struct slurm_shape *shape)
{
    return ceil(shape->tasks / shape->nodes);
}

static double cpus_on_node(const struct slurm_shape *shape)
{
    return tasks_on_node(shape) * shape->cpus_per_task;
}

static struct script_option *find(const struct step *step, const char *const *names)
{
    struct script_option *found = NULL;
    STEP_FOREACH (option, step)
        if (g_strv_contains(names, option->name))
            found = option;
    return found;
}

static double number_in(const struct script_option *option)
{
    return parse_count(option ? option->new_value ?: option->value : NULL);
}

static void lower(struct script_option *option, double most)
{
    g_autofree char *value = g_strdup_printf("%.0f", most);
    if (number_in(option) > most)
        script_change(option, value);
}

static bool refuse_part(const struct fitting *job, const struct step *step, const char *what,
                        GError **error)
{
    return fail_with(error,
                     "it runs commands side by side, and the step of line %u takes a part of the "
                     "job's %s; with fewer, steps would wait for one another",
                     script_line_at(job->script, step->mark->start), what);
}

static bool fit_tasks(const struct fitting *job, struct step *step, GError **error)
{
    struct script_option *nodes = find(step, WORDS("--nodes")),
                         *tasks = find(step, WORDS("--ntasks"));
    struct script_option *each = find(step, WORDS("--ntasks-per-node", "--tasks-per-node"));
    if (job->side_by_side && job->after.tasks < job->before.tasks &&
        number_in(tasks) < job->before.tasks)
        return refuse_part(job, step, "tasks", error);
    lower(nodes, count_of(job->advice, "--nodes"));
    lower(tasks, count_of(job->advice, "--ntasks"));
    lower(each, count_of(job->advice, "--ntasks"));
    step->tasks = known_or(ceil(number_in(tasks) / known_or(number_in(nodes), job->after.nodes)),
                           number_in(each));
    return true;
}

static void drop_cpu_options(const struct step *step)
{
    STEP_FOREACH (option, step) {
        g_autofree char *rest = script_list_drop(option->value, ',', "cpu");
        if (strcmp(option->name, "--tres-per-task") == 0)
            script_change(option, rest);
        else if (g_strv_contains(WORDS("--cpus-per-gpu", "--mincpus"), option->name) ||
                 (g_strv_contains(WORDS("--cpu-bind", "--cpu_bind"), option->name) &&
                  slurm_binds_by_number(option->value)))
            script_change(option, NULL);
    }
}

static bool fit_cpus(const struct fitting *job, const struct step *step, GError **error)
{
    double before = cpus_on_node(&job->before), after = cpus_on_node(&job->after);
    if (!script_value(job->advice, "--cpus-per-task") || after > before)
        return true;
    drop_cpu_options(step);
    struct script_option *cpus = find(step, WORDS("--cpus-per-task"));
    double tasks = known_or(step->tasks, tasks_on_node(&job->after));
    if (tasks > after)
        return fail_with(error,
                         "line %u starts %.0f tasks on a node, and the advice leaves room for %.0f",
                         script_line_at(job->script, step->mark->start), tasks, after);
    if (job->side_by_side && number_in(cpus) == job->before.cpus_per_task)
        lower(cpus, job->after.cpus_per_task);
    else if (job->side_by_side && after < before && tasks * number_in(cpus) < before)
        return refuse_part(job, step, "CPUs", error);
    lower(cpus, floor(after / tasks));
    return true;
}

/* Without an option of its own a step has all of the job's --mem, but of its --mem-per-cpu only
 * what comes with the step's CPUs. The advice is sized for the job as a whole. */
static void fit_memory(const struct fitting *job, const struct step *step)
{
    bool by_cpu = script_value(job->advice, "--mem-per-cpu"), stated = false;
    if (!by_cpu && !script_value(job->advice, "--mem"))
        return;
    STEP_FOREACH (option, step) {
        if (!g_str_has_prefix(option->name, "--mem"))
            continue;
        if (by_cpu || job->side_by_side || strcmp(option->value, "0") == 0)
            option->replacement = SHARED_MEMORY;
        else
            script_change(option, NULL);
        stated = true;
    }
    bool has_part = step->tasks < tasks_on_node(&job->after) ||
                    number_in(find(step, WORDS("--cpus-per-task"))) < job->after.cpus_per_task;
    if (by_cpu && !stated && has_part && strcmp(step->mark->name, SCRIPT_CALL) == 0)
        step->mark->replacement = " " SHARED_MEMORY;
}

static bool fit_gpus(const struct fitting *job, const struct step *step, GError **error)
{
    const char *advised = script_value(job->advice, "--gres");
    if (!advised)
        return true;
    /* Unknown for a MIG slice, which is of another type than the step may name. */
    double most = parse_count(slurm_after_gpu(advised));
    double tasks = known_or(step->tasks, tasks_on_node(&job->after));
    STEP_FOREACH (option, step) {
        const char *name = option->name, *value = option->new_value ?: option->value;
        double count = option->removed ? 0 : slurm_gpus_in(name, value);
        bool by_task = g_str_has_suffix(name, "-per-task");
        bool bound = g_strv_contains(WORDS("--gpu-bind", "--tres-bind"), name) &&
                     (most == 0 || slurm_binds_by_number(value));
        bool fits = count == 0 || count * (by_task ? tasks : 1) <= most;
        if (job->side_by_side && fits && count > 1)
            return refuse_part(job, step, "GPUs", error);
        if (most > 1 && tasks > 1 && (bound || (by_task && !fits)))
            return slurm_refuse_bound_gpus(job->script, option, error);
        g_autofree char *others = slurm_without_gpus(value);
        if (!fits)
            script_change(option, g_str_has_prefix(name, "--gpus") ? NULL : others);
        else if (bound || (g_str_has_suffix(name, "-per-gpu") && !option->replacement))
            script_change(option, NULL);
    }
    return true;
}

static bool is_mark(const struct script_option *option)
{
    return *option->name != '-';
}

bool slurm_fit_steps(struct script *script, const struct script *advice,
                     const struct slurm_shape *before, GError **error)
{
    struct fitting job = { script, advice, *before, slurm_shape_of(script),
                           script_runs_side_by_side(script) };
    set_known(&job.after.nodes, count_of(advice, "--nodes"));
    set_known(&job.after.tasks, count_of(advice, "--ntasks"));
    set_known(&job.after.cpus_per_task, count_of(advice, "--cpus-per-task"));
    for (unsigned i = script_read_launches(script, "srun"); i < script->options->len;) {
        struct step step = { .mark = SCRIPT_OPTION(script, i) };
        do
            i++;
        while (i < script->options->len && !is_mark(SCRIPT_OPTION(script, i)));
        step.end = SCRIPT_OPTION(script, i);
        if (!fit_tasks(&job, &step, error) || !fit_cpus(&job, &step, error))
            return false;
        fit_memory(&job, &step);
        if (!fit_gpus(&job, &step, error))
            return false;
    }
    return script_check_ranks(script, before->tasks, job.after.tasks, error);
}
