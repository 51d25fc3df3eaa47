/* Slurm has many options for each resource, and lets most of them stand side by side. So for each
 * resource that the advice names, all other ways of asking for it go. */
#include "scheduler/slurm/apply.h"

#include <string.h>

#include "scheduler/hosts.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"
#include "util/units.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A name comes before those that it is the start of, since getopt takes abbreviations. */
static const char *const long_names[] = {
    "--nodes",
    "--nodelist",
    "--ntasks",
    "--ntasks-per-node",
    "--tasks-per-node",
    "--ntasks-per-socket",
    "--ntasks-per-gpu",
    "--ntasks-per-tres",
    "--cpus-per-task",
    "--cpus-per-gpu",
    "--mincpus",
    "--tres-per-task",
    "--exclusive",
    "--mem",
    "--mem-per-cpu",
    "--mem-per-gpu",
    "--gres",
    "--gpus",
    "--gpus-per-node",
    "--gpus-per-socket",
    "--gpus-per-task",
    "--gpu-bind",
    "--gpu-freq",
    "--tres-bind",
    "--time",
    "--time-min",
    "--comment",
    "--job-name",
    NULL,
};
static const char *const short_names[][2] = {
    { "N", "--nodes" },         { "w", "--nodelist" }, { "n", "--ntasks" },
    { "c", "--cpus-per-task" }, { "G", "--gpus" },     { "t", "--time" },
};
/* Those of sbatch and srun that take no value, or only one that is joined to them. */
#define SHORT_FLAGS "EhHlOQsuvVWXZ"
#define SHORT_JOINED "IkK"
static const char *const long_flags[] = {
    "--exclusive",  "--exact",      "--overlap",
    "--label",      "--unbuffered", "--kill-on-bad-exit",
    "--pty",        "--overcommit", "--oversubscribe",
    "--whole",      "--quiet",      "--verbose",
    "--hold",       "--requeue",    "--no-requeue",
    "--no-kill",    "--parsable",   "--contiguous",
    "--spread-job", "--multi-prog", "--preserve-env",
    NULL,
};

static size_t read_long(const char *word, const char *next, const char **name, bool *takes_next)
{
    size_t length = strcspn(word, "=");
    for (const char *const *full = long_names; *full && !*name && length > 2; full++)
        if (strncmp(*full, word, length) == 0)
            *name = *full;
    *takes_next = !word[length] && !g_strv_contains(long_flags, *name ?: word) &&
                  (*name || (next && *next != '-'));
    return length + (word[length] != '\0');
}

static size_t read_option(const char *word, const char *next, const char **name, bool *takes_next)
{
    if (*word != '-')
        return 0;
    if (word[1] == '-')
        return read_long(word, next, name, takes_next);
    size_t letter = 1 + strspn(word + 1, SHORT_FLAGS);
    if (!word[letter] || strchr(SHORT_JOINED, word[letter]))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(short_names); i++)
        if (word[letter] == *short_names[i][0])
            *name = short_names[i][1];
    *takes_next = !word[letter + 1];
    return letter + 1;
}

const struct script_syntax slurm_syntax = { "#SBATCH", read_option };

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

/* "gpu:a100:2", "gres/gpu=2" or "gres:gpu" gives what follows the name; another resource NULL. */
static const char *after_gpu(const char *item)
{
    const char *rest = text_after(text_after(item, "gres/") ?: text_after(item, "gres:") ?: item, "gpu");
    return rest && strchr(":=", *rest) ? rest + (*rest != '\0') : NULL;
}

static char *without_gpus(const char *list)
{
    g_auto(GStrv) items = g_strsplit(list ?: "", ",", -1);
    GString *rest = g_string_new(NULL);
    for (char **item = items; *item; item++)
        if (!after_gpu(*item))
            g_string_append_printf(rest, "%s%s", rest->len ? "," : "", *item);
    return g_string_free(rest, FALSE);
}

/* Adds the GPU types that a list names. Only --gres and --tres-per-task write "gpu" before them. */
static void note_types(const char *list, bool named, GHashTable *types)
{
    g_auto(GStrv) items = g_strsplit(list ?: "", ",", -1);
    for (char **item = items; *item; item++) {
        const char *rest = named ? after_gpu(*item) : *item;
        if (rest && rest[strspn(rest, "0123456789")])
            g_hash_table_add(types, g_strndup(rest, strcspn(rest, ":=")));
    }
}

/* The advice's "gpu:2" with the script's type, if that names just one, and its other resources. */
static char *new_gres(const struct script *script, const char *advised)
{
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *const *name = NAMES("--gres", "--tres-per-task", "--gpus", "--gpus-per-node",
                                         "--gpus-per-socket", "--gpus-per-task");
         *name; name++)
        note_types(script_value(script, *name), !g_str_has_prefix(*name, "--gpus"), types);
    const char *count = after_gpu(advised);
    g_autoptr(GList) named = g_hash_table_get_keys(types);
    GString *gres = g_string_new(advised);
    if (named && !named->next && parse_count(count) > 0)
        g_string_printf(gres, "gpu:%s:%s", (char *)named->data, count);
    g_autofree char *others = without_gpus(script_value(script, "--gres"));
    if (*others)
        g_string_append_printf(gres, ",%s", others);
    return g_string_free(gres, FALSE);
}

/* A binding by number or count may name GPUs that the job no longer has. */
static bool binds_by_number(const char *binding)
{
    return binding && strpbrk(binding, "0123456789");
}

static void apply_gpus(struct script *script, const char *advised)
{
    g_autofree char *gres = new_gres(script, advised);
    g_autofree char *by_task = without_gpus(script_value(script, "--tres-per-task"));
    script_set(script, "--tres-per-task", by_task);
    remove_all(script, NAMES("--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task",
                             "--ntasks-per-gpu", "--ntasks-per-tres"));
    script_set(script, "--gres", gres);
    bool none = parse_count(after_gpu(advised)) == 0;
    for (const char *const *name = NAMES("--gpu-bind", "--tres-bind"); *name; name++)
        if (none || binds_by_number(script_value(script, *name)))
            script_remove(script, *name);
    if (none)
        remove_all(script, NAMES("--gpu-freq", "--cpus-per-gpu", "--mem-per-gpu"));
}

static void apply_cpus(struct script *script, const struct script *advice)
{
    double tasks = parse_count(script_value(advice, "--ntasks"));
    double nodes = known_or(parse_count(script_value(advice, "--nodes")), 1);
    /* Where it agrees, it keeps the tasks spread evenly. */
    for (const char *const *name = NAMES("--ntasks-per-node", "--tasks-per-node"); *name; name++)
        if (known(tasks) && parse_count(script_value(script, *name)) * nodes != tasks)
            script_remove(script, *name);
    replace(script, advice, "--ntasks",
            NAMES("--ntasks-per-socket", "--ntasks-per-gpu", "--ntasks-per-tres"));
    replace(script, advice, "--mincpus", NAMES("--cpus-per-gpu"));
    if (!replace(script, advice, "--cpus-per-task", NAMES("--cpus-per-gpu", "--mincpus")))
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

/* A bare number is MiB. Unknown for a variable. */
static double bytes_of(const char *size)
{
    double bytes = parse_count(size) * MIB;
    return known(bytes) || (size && units_parse_size(size, &bytes, NULL)) ? bytes : UNKNOWN;
}

/* A step that asks for more than the job has does not start. Without its own option for memory or
 * GPUs it gets the job's. */
static void apply_to_step(struct script_option *option, const struct script *advice)
{
    const char *name = option->name, *advised = script_value(advice, name);
    bool memory = script_value(advice, "--mem") || script_value(advice, "--mem-per-cpu");
    bool gpus = script_value(advice, "--gres");
    if (g_strv_contains(NAMES("--nodes", "--ntasks", "--cpus-per-task"), name)) {
        if (parse_count(option->value) > parse_count(advised))
            script_change(option, advised);
    } else if (g_str_has_prefix(name, "--mem")) {
        if (memory && !(bytes_of(option->value) <= bytes_of(advised)))
            script_change(option, NULL);
    } else if (gpus && g_strv_contains(NAMES("--gres", "--tres-per-task"), name)) {
        const char *count = strrchr(option->value, ':');
        g_autofree char *others = without_gpus(option->value);
        if (!count || !(parse_count(count + 1) <= parse_count(after_gpu(advised ?: ""))))
            script_change(option, others);
    } else if (gpus && (g_str_has_prefix(name, "--gpus") || g_str_has_suffix(name, "-per-gpu") ||
                        (g_str_has_suffix(name, "-bind") && binds_by_number(option->value)))) {
        script_change(option, NULL);
    }
}

/* sbatch sets SLURM_GPUS_PER_NODE only for --gpus-per-node, and so on. */
static bool check_variables(const struct script *script, GError **error)
{
    for (unsigned i = 0; i < script->options->len; i++) {
        const struct script_option *option = SCRIPT_OPTION(script, i);
        if (!option->removed || option->start >= script->body || script_find(script, option->name))
            continue;
        g_autofree char *name = g_strdelimit(g_ascii_strup(option->name + 2, -1), "-", '_');
        g_autofree char *use = g_strdup_printf("^[^#\\n]*\\$\\{?SLURM_%s\\b(?!:?[-=])", name);
        if (g_regex_match_simple(use, script->text + script->body, G_REGEX_RAW | G_REGEX_MULTILINE,
                                 0))
            return fail_with(
                error,
                "it reads $SLURM_%s, which is set only with %s (line %u), and the advice "
                "replaces that option. Use a variable that is always set, such as "
                "$SLURM_GPUS_ON_NODE or $SLURM_CPUS_ON_NODE",
                name, option->name, option->line);
    }
    return true;
}

bool slurm_apply(struct script *script, const struct script *advice,
                 const char *remove G_GNUC_UNUSED, GError **error)
{
    if (script->has_separator)
        return fail_with(error, "it is a heterogeneous job, or has a word that is no option in an "
                                "#SBATCH line; the advice is for one component");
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
    replace(script, advice, "--mem", NAMES("--mem-per-cpu", "--mem-per-gpu"));
    replace(script, advice, "--mem-per-cpu", NAMES("--mem", "--mem-per-gpu"));
    if (replace(script, advice, "--time", NAMES(NULL)) &&
        seconds_of(script_value(script, "--time-min")) > seconds_of(script_value(advice, "--time")))
        script_remove(script, "--time-min");
    for (unsigned i = script_read_launches(script, "srun"); i < script->options->len; i++)
        apply_to_step(SCRIPT_OPTION(script, i), advice);
    return check_variables(script, error);
}
