/* Each -l has a list of resources between commas, and select has its own between colons. */
#include "scheduler/openpbs/apply.h"

#include <string.h>

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"
#include "util/units.h"

static size_t read_option(const char *word, const char *next, const char **name, bool *takes_next)
{
    *name = g_str_has_prefix(word, "-l") ? "-l" : NULL;
    *takes_next = *word == '-' && word[1] && !word[2] && next && *next != '-';
    return *name ? strlen(*name) : 0;
}

const struct script_syntax openpbs_syntax = { "#PBS", read_option };

/* The last value of a resource as a new string, or NULL. */
static char *find_resource(const struct script *script, const char *prefix)
{
    char *value = NULL;
    for (unsigned i = script->options->len; i-- > 0 && !value;)
        value = script_list_find(SCRIPT_OPTION(script, i)->value, ',', prefix);
    return value;
}

/* The value takes the place of the last one, and any earlier ones go. NULL removes them all. */
static void set_resource(struct script *script, const char *prefix, const char *value)
{
    for (unsigned i = script->options->len; i-- > 0;) {
        struct script_option *option = SCRIPT_OPTION(script, i);
        const char *list = option->new_value ?: option->value;
        g_autofree char *old = option->removed ? NULL : script_list_find(list, ',', prefix);
        if (!old)
            continue;
        g_autofree char *changed = script_list_set(list, ',', prefix, g_steal_pointer(&value));
        script_change(option, changed);
    }
    g_autofree char *added = value ? g_strconcat(prefix, value, NULL) : NULL;
    if (added)
        script_add(script, "-l", added);
}

static double count_in(const char *chunk, const char *prefix)
{
    g_autofree char *value = script_list_find(chunk, ':', prefix);
    return parse_count(value);
}

static double bytes_in(const char *chunk, const char *prefix)
{
    g_autofree char *value = script_list_find(chunk, ':', prefix);
    double bytes;
    return value && units_parse_size(value, &bytes, NULL) ? bytes : UNKNOWN;
}

static void set_in(char **chunk, const char *prefix, const char *value)
{
    g_autofree char *before = *chunk;
    *chunk = script_list_set(before, ':', prefix, value);
}

static void set_count_in(char **chunk, const char *prefix, double count)
{
    g_autofree char *value = g_strdup_printf("%.0f", count);
    if (known(count))
        set_in(chunk, prefix, value);
}

/* The script's chunks become one, which keeps what the advice does not name. */
static char *merge_select(const char *own, const char *advised)
{
    double chunks = 1;
    uint64_t number;
    if (scan_digits(&own, &number)) {
        chunks = (double)number;
        own += *own == ':';
    }
    char *chunk = g_strconcat("1", *own ? ":" : "", own, NULL);
    double cpus = count_in(advised, "ncpus="), ranks = count_in(chunk, "mpiprocs=");
    set_count_in(&chunk, "ngpus=", count_in(chunk, "ngpus=") * chunks);
    for (const char *const *prefix = (const char *[]){ "ncpus=", "mem=", "ngpus=", NULL }; *prefix;
         prefix++) {
        g_autofree char *value = script_list_find(advised, ':', *prefix);
        if (value)
            set_in(&chunk, *prefix, value);
    }
    if (known(ranks))
        ranks = fmin(chunks * ranks, fmax(ranks, cpus));
    set_count_in(&chunk, "mpiprocs=", ranks);
    double threads = fmax(floor(cpus / known_or(ranks, 1)), 1);
    if (count_in(chunk, "ompthreads=") > threads)
        set_count_in(&chunk, "ompthreads=", threads);
    /* PBS refuses a job whose vmem is less than its mem. */
    if (bytes_in(chunk, "vmem=") < bytes_in(chunk, "mem="))
        set_in(&chunk, "vmem=", NULL);
    return chunk;
}

/* The older way, "nodes=1:ppn=8:gpus=2" or resources for the whole job, cannot stand beside select.
 */
static char *take_older_request(struct script *script)
{
    g_autofree char *nodes = find_resource(script, "nodes="),
                    *gpus = find_resource(script, "ngpus=");
    char *chunk = g_strdup("");
    set_count_in(&chunk, "mpiprocs=", count_in(nodes, "ppn="));
    set_count_in(&chunk, "ngpus=", known_or(parse_count(gpus), count_in(nodes, "gpus=")));
    for (const char *const *prefix =
             (const char *[]){ "nodes=", "ncpus=", "mem=", "vmem=", "ngpus=", "mpiprocs=", NULL };
         *prefix; prefix++)
        set_resource(script, *prefix, NULL);
    return chunk;
}

bool openpbs_apply(struct script *script, const struct script *advice,
                   const char *remove G_GNUC_UNUSED, GError **error)
{
    g_autofree char *select = find_resource(advice, "select=");
    g_autofree char *time = find_resource(advice, "walltime=");
    if (select) {
        g_autofree char *own = find_resource(script, "select=");
        if (own && strchr(own, '+'))
            return fail_with(error, "its select has chunks of several kinds, and the advice is for "
                                    "one");
        g_autofree char *older = take_older_request(script);
        g_autofree char *merged = merge_select(own ?: older, select);
        set_resource(script, "select=", merged);
    }
    if (time) {
        for (const char *const *prefix =
                 (const char *[]){ "min_walltime=", "max_walltime=", "soft_walltime=", NULL };
             *prefix; prefix++)
            set_resource(script, *prefix, NULL);
        set_resource(script, "walltime=", time);
    }
    return true;
}
