#include "scheduler/slurm/options.h"

#include <string.h>

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

/* A name must precede longer names that start with it, since getopt accepts abbreviations. */
static const char *const long_names[] = {
    "--nodes",          "--nodelist",          "--ntasks",         "--ntasks-per-node",
    "--tasks-per-node", "--ntasks-per-socket", "--ntasks-per-gpu", "--ntasks-per-tres",
    "--cpus-per-task",  "--cpus-per-gpu",      "--cpu-bind",       "--cpu_bind",
    "--mincpus",        "--tres-per-task",     "--exclusive",      "--mem",
    "--mem-per-cpu",    "--mem-per-gpu",       "--gres",           "--gpus",
    "--gpus-per-node",  "--gpus-per-socket",   "--gpus-per-task",  "--gpu-bind",
    "--gpu-freq",       "--tres-bind",         "--time",           "--time-min",
    "--signal",         "--comment",           "--job-name",       NULL,
};
static const char *const short_names[][2] = {
    { "N", "--nodes" },         { "w", "--nodelist" }, { "n", "--ntasks" },
    { "c", "--cpus-per-task" }, { "G", "--gpus" },     { "t", "--time" },
};
/* Those of sbatch and srun that take no value, or only one that is joined to them. */
#define SHORT_FLAGS "EhHlOQsuvVWXZ"
#define SHORT_JOINED "IkK"
static const char *const long_flags[] = {
    "--exclusive",
    "--exact",
    "--overlap",
    "--label",
    "--unbuffered",
    "--kill-on-bad-exit",
    "--pty",
    "--overcommit",
    "--oversubscribe",
    "--whole",
    "--quiet",
    "--verbose",
    "--hold",
    "--requeue",
    "--no-requeue",
    "--no-kill",
    "--parsable",
    "--contiguous",
    "--spread-job",
    "--multi-prog",
    "--preserve-env",
    "--bcast",
    "--disable-status",
    "--nice",
    "--no-allocate",
    "--propagate",
    "--quit-on-interrupt",
    "--test-only",
    "--use-min-nodes",
    "--x11",
    /* Of Pyxis, which starts containers. */
    "--container-entrypoint",
    "--container-mount-home",
    "--container-readonly",
    "--container-remap-root",
    "--container-writable",
    "--no-container-entrypoint",
    "--no-container-mount-home",
    "--no-container-remap-root",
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
    /* -W is a flag of sbatch, and has a number of seconds in srun. */
    *takes_next = strcmp(word, "-W") == 0 && known(parse_count(next));
    size_t letter = 1 + strspn(word + 1, SHORT_FLAGS);
    if (!word[letter] || strchr(SHORT_JOINED, word[letter]))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(short_names); i++)
        if (word[letter] == *short_names[i][0])
            *name = short_names[i][1];
    *takes_next = !word[letter + 1];
    return letter + 1;
}

const struct script_syntax slurm_syntax = { .prefix = "#SBATCH", .read_option = read_option };

const char *slurm_after_gpu(const char *item)
{
    const char *rest = text_after(text_after(item, "gres/") ?: text_after(item, "gres:") ?: item, "gpu");
    return rest && strchr(":=", *rest) ? rest + (*rest != '\0') : NULL;
}

char *slurm_without_gpus(const char *list)
{
    g_auto(GStrv) items = g_strsplit(list ?: "", ",", -1);
    GString *rest = g_string_new(NULL);
    for (char **item = items; *item; item++)
        if (!slurm_after_gpu(*item))
            g_string_append_printf(rest, "%s%s", rest->len ? "," : "", *item);
    return g_string_free(rest, FALSE);
}

double slurm_gpus_in(const char *name, const char *value)
{
    bool named = g_strv_contains(WORDS("--gres", "--tres-per-task"), name);
    if (!named && !g_str_has_prefix(name, "--gpus"))
        return 0;
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    double sum = strchr(value, '$') ? UNKNOWN : 0;
    for (char **item = items; *item; item++) {
        const char *rest = named ? slurm_after_gpu(*item) : *item;
        const char *count = rest ? strrchr(rest, '=') ?: strrchr(rest, ':') : NULL;
        if (rest)
            sum += known_or(parse_count(count ? count + 1 : rest), 1);
    }
    return sum;
}

bool slurm_binds_by_number(const char *binding)
{
    return binding && strpbrk(binding, "0123456789$");
}

bool slurm_refuse_bound_gpus(const struct script *script, const struct script_option *option,
                             GError **error)
{
    return fail_with(error,
                     "%s (line %u) gives each task GPUs of its own, and without it all tasks might "
                     "crowd onto the first; change that option or the number of tasks",
                     option->name, script_line_at(script, option->start));
}
