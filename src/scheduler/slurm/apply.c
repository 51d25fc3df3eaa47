/* Slurm has many options for each resource, and lets most of them stand side by side. So for each
 * resource that the advice names, all other ways of asking for it go. */
#include "scheduler/slurm/slurm.h"

#include <string.h>

#include "scheduler/hosts.h"
#include "scheduler/script/commands.h"
#include "scheduler/script/directives.h"
#include "scheduler/slurm/options.h"
#include "scheduler/slurm/steps.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

/* --signal comes this long before the limit by default, and up to as much earlier than asked. */
#define SIGNAL_SECONDS 60

static void remove_all(struct script *script, const char *const *names)
{
    for (; *names; names++)
        script_remove(script, *names);
}

/* Puts the advice's option of this name, if it has one, in the place of all those listed. */
static bool replace(struct script *script, const struct script *advice, const char *name,
                    const char *const *others)
{
    const char *value = script_value(advice, name);
    if (!value)
        return false;
    remove_all(script, others);
    script_set(script, name, value);
    return true;
}

/* Adds the GPU types that a list names. Only --gres and --tres-per-task write "gpu" before them. */
static void note_types(const char *list, bool named, GHashTable *types)
{
    g_auto(GStrv) items = g_strsplit(list ?: "", ",", -1);
    for (char **item = items; *item; item++) {
        const char *rest = named ? slurm_after_gpu(*item) : *item;
        if (rest && rest[strspn(rest, "0123456789")])
            g_hash_table_add(types, g_strndup(rest, strcspn(rest, ":=")));
    }
}

/* The advice's "gpu:2" with the script's type, if that names just one, and its other resources. */
static char *new_gres(const struct script *script, const char *advised)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *const *name = WORDS("--gres", "--tres-per-task", "--gpus", "--gpus-per-node",
                                         "--gpus-per-socket", "--gpus-per-task");
         *name; name++)
        note_types(script_value(script, *name), !g_str_has_prefix(*name, "--gpus"), types);
    const char *count = slurm_after_gpu(advised);
    g_autoptr(GList) named = g_hash_table_get_keys(types);
    GString *gres = g_string_new(advised);
    if (named && !named->next && parse_count(count) > 0)
        g_string_printf(gres, "gpu:%s:%s", (char *)named->data, count);
    g_autofree char *others = slurm_without_gpus(script_value(script, "--gres"));
    if (*others)
        g_string_append_printf(gres, ",%s", others);
    return g_string_free(gres, FALSE);
}

/* The option that gives each task GPUs of its own, or NULL. */
static const struct script_option *find_gpu_binding(const struct script *script)
{
    for (const char *const *name = WORDS("--gpus-per-task", "--tres-per-task", "--ntasks-per-gpu",
                                         "--ntasks-per-tres", "--gpu-bind", "--tres-bind");
         *name; name++) {
        const struct script_option *option = script_find(script, *name);
        if (option &&
            (g_str_has_suffix(*name, "-per-task") ? slurm_gpus_in(*name, option->value) > 0
                                                  : slurm_binds_by_number(option->value)))
            return option;
    }
    return NULL;
}

static bool check_shape(const struct script *script, const struct script *advice, GError **error)
{
    if (script->has_separator)
        return fail_with(error, "it is a heterogeneous job, or has a word that is no option in an "
                                "#SBATCH line; the advice is for one component");
    const struct slurm_shape advised = slurm_shape_of(advice);
    const struct script_option *binding = find_gpu_binding(script);
    if (binding && advised.tasks > advised.nodes &&
        slurm_gpus_in("--gres", script_value(advice, "--gres") ?: "") > 1)
        return slurm_refuse_bound_gpus(script, binding, error);
    return true;
}

static void apply_gpus(struct script *script, const char *advised)
{
    g_autofree char *gres = new_gres(script, advised);
    g_autofree char *by_task = slurm_without_gpus(script_value(script, "--tres-per-task"));
    script_set(script, "--tres-per-task", by_task);
    remove_all(script, WORDS("--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task",
                             "--ntasks-per-gpu", "--ntasks-per-tres"));
    script_set(script, "--gres", gres);
    bool none = parse_count(slurm_after_gpu(advised)) == 0;
    for (const char *const *name = WORDS("--gpu-bind", "--tres-bind"); *name; name++)
        if (none || slurm_binds_by_number(script_value(script, *name)))
            script_remove(script, *name);
    if (none)
        remove_all(script, WORDS("--gpu-freq", "--cpus-per-gpu", "--mem-per-gpu"));
}

static void apply_cpus(struct script *script, const struct script *advice)
{
    double tasks = parse_count(script_value(advice, "--ntasks"));
    double nodes = known_or(parse_count(script_value(advice, "--nodes")), 1);
    /* Keep --ntasks-per-node if it agrees with the advice, since it spreads the tasks evenly. */
    for (const char *const *name = WORDS("--ntasks-per-node", "--tasks-per-node"); *name; name++)
        if (known(tasks) && parse_count(script_value(script, *name)) * nodes != tasks)
            script_remove(script, *name);
    replace(script, advice, "--ntasks",
            WORDS("--ntasks-per-socket", "--ntasks-per-gpu", "--ntasks-per-tres"));
    replace(script, advice, "--mincpus", WORDS("--cpus-per-gpu"));
    if (!replace(script, advice, "--cpus-per-task", WORDS("--cpus-per-gpu", "--mincpus")))
        return;
    g_autofree char *rest = script_list_drop(script_value(script, "--tres-per-task"), ',', "cpu");
    script_set(script, "--tres-per-task", rest);
}

static void apply_nodes(struct script *script, const char *count)
{
    const char *list = script_value(script, "--nodelist");
    g_autoptr(GPtrArray) hosts = list ? hosts_expand(list) : NULL;
    if (hosts && hosts->len > parse_count(count))
        script_remove(script, "--nodelist");
    script_set(script, "--nodes", count);
}

/* "30" is minutes; the others are "MM:SS", "HH:MM:SS", "D-HH", "D-HH:MM" and "D-HH:MM:SS". */
static double seconds_of(const char *time)
{
    double days = 0, seconds = 0;
    const char *dash = time ? strchr(time, '-') : NULL;
    if (dash)
        days = g_ascii_strtod(time, NULL);
    g_auto(GStrv) fields = g_strsplit(dash ? dash + 1 : time ?: "", ":", 3);
    double unit = dash || g_strv_length(fields) == 3 ? 3600 : 60;
    for (char **field = fields; *field; field++)
        seconds += parse_count(*field) * unit / pow(60, (double)(field - fields));
    return time ? days * 86400 + seconds : UNKNOWN;
}

/* The signal that warns of the limit ends most jobs, so it must not come before the advised time.
 */
static void apply_time(struct script *script, const char *advised)
{
    const char *signal = script_value(script, "--signal"),
               *at = signal ? strchr(signal, '@') : NULL;
    double warning = signal ? known_or(parse_count(at ? at + 1 : NULL), SIGNAL_SECONDS) : 0;
    double seconds = seconds_of(advised) + (signal ? warning + SIGNAL_SECONDS : 0);
    double before = seconds_of(script_value(script, "--time"));
    if (signal && before > 0 && before <= seconds)
        return;
    g_autofree char *time = g_strconcat(directive_hours(seconds).text, ":00", NULL);
    script_set(script, "--time", time);
    if (seconds_of(script_value(script, "--time-min")) > seconds)
        script_remove(script, "--time-min");
}

/* Fails if the script reads a variable that sbatch sets only for an option that was removed. */
static bool check_variables(const struct script *script, GError **error)
{
    static const char *const variables[][2] = {
        { "--gpus", "SLURM_GPUS" },
        { "--gpus-per-node", "SLURM_GPUS_PER_NODE" },
        { "--gpus-per-socket", "SLURM_GPUS_PER_SOCKET" },
        { "--gpus-per-task", "SLURM_GPUS_PER_TASK" },
        { "--cpus-per-gpu", "SLURM_CPUS_PER_GPU" },
        { "--mem", "SLURM_MEM_PER_NODE" },
        { "--mem-per-cpu", "SLURM_MEM_PER_CPU" },
        { "--mem-per-gpu", "SLURM_MEM_PER_GPU" },
        { "--ntasks-per-node", "SLURM_NTASKS_PER_NODE" },
        { "--tasks-per-node", "SLURM_NTASKS_PER_NODE" },
        { "--ntasks-per-socket", "SLURM_NTASKS_PER_SOCKET" },
        { "--ntasks-per-gpu", "SLURM_NTASKS_PER_GPU" },
    };
    for (size_t v = 0; v < G_N_ELEMENTS(variables); v++) {
        const char *name = variables[v][0], *variable = variables[v][1];
        const struct script_option *gone = NULL;
        for (unsigned i = 0; i < script->options->len; i++) {
            const struct script_option *option = SCRIPT_OPTION(script, i);
            if (!option->of_step && strcmp(option->name, name) == 0)
                gone = option->removed ? option : NULL;
        }
        if (gone && script_reads_variable(script, variable))
            return fail_with(error,
                             "it reads $%s, which is set only with %s (line %u), and the advice "
                             "replaces that option. Use a variable that is always set, such as "
                             "$SLURM_GPUS_ON_NODE or $SLURM_CPUS_ON_NODE",
                             variable, name, script_line_at(script, gone->start));
    }
    return true;
}

bool slurm_apply(struct script *script, const struct script *advice,
                 const char *remove G_GNUC_UNUSED, GError **error)
{
    if (!check_shape(script, advice, error))
        return false;
    const struct slurm_shape before = slurm_shape_of(script);
    const char *nodes = script_value(advice, "--nodes"), *gres = script_value(advice, "--gres");
    if (nodes)
        apply_nodes(script, nodes);
    apply_cpus(script, advice);
    if (gres)
        apply_gpus(script, gres);
    /* With a value, such as "user", it only keeps others off the node. */
    if ((gres || script_value(advice, "--cpus-per-task")) &&
        g_strcmp0(script_value(script, "--exclusive"), "") == 0)
        script_remove(script, "--exclusive");
    replace(script, advice, "--mem", WORDS("--mem-per-cpu", "--mem-per-gpu"));
    replace(script, advice, "--mem-per-cpu", WORDS("--mem", "--mem-per-gpu"));
    if (script_value(advice, "--time"))
        apply_time(script, script_value(advice, "--time"));
    return slurm_fit_steps(script, advice, &before, error) && check_variables(script, error);
}
