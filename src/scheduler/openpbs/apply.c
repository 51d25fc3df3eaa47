/* Each -l has a list of resources between commas, and select has its own between colons. */
#include "scheduler/openpbs/openpbs.h"

#include <string.h>

#include "scheduler/script/directives.h"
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

const struct script_syntax openpbs_syntax = { "#PBS", read_option, .may_indent = true };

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

/* Unknown unless it has a unit of bytes, as "10gb" has. */
static double bytes_of(const char *size)
{
    double bytes;
    return size && strpbrk(size, "bB") && units_parse_size(size, &bytes, NULL) ? bytes : UNKNOWN;
}

static double bytes_in(const char *chunk, const char *prefix)
{
    g_autofree char *value = script_list_find(chunk, ':', prefix);
    return bytes_of(value);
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

#define AMOUNTS (WORDS("ncpus=", "mem=", "ngpus="))

/* Merges identical chunks into one with their total sizes, GPUs and ranks. Without mpiprocs, each
 * chunk has one rank. */
static char *join_chunks(const char *select)
{
    uint64_t count = 1;
    if (scan_digits(&select, &count))
        select += *select == ':';
    double chunks = (double)count;
    GString *joined = g_string_new("1");
    g_auto(GStrv) items = g_strsplit(select, ":", -1);
    for (char **item = items; *item; item++) {
        const char *equals = strchr(*item, '=');
        /* A size such as gpu_mem picks a kind of card, and is not used up. */
        bool adds_up = equals && chunks > 1 && !g_str_has_prefix(*item, "gpu");
        double bytes = adds_up ? bytes_of(equals + 1) : UNKNOWN;
        if (known(bytes))
            g_string_append_printf(joined, ":%.*s=%s", (int)(equals - *item), *item,
                                   directive_size(bytes * chunks, "mb", "gb").text);
        else
            g_string_append_printf(joined, ":%s", *item);
    }
    char *chunk = g_string_free(joined, FALSE);
    set_count_in(&chunk, "ngpus=", count_in(chunk, "ngpus=") * chunks);
    if (chunks > 1)
        set_count_in(&chunk, "mpiprocs=", known_or(count_in(chunk, "mpiprocs="), 1) * chunks);
    return chunk;
}

/* The script's chunks become one, which keeps what the advice does not name. */
static char *merge_select(const char *own, const char *advised)
{
    char *chunk = join_chunks(own);
    for (const char *const *prefix = AMOUNTS; *prefix; prefix++) {
        g_autofree char *value = script_list_find(advised, ':', *prefix);
        if (value)
            set_in(&chunk, *prefix, value);
    }
    double ranks = known_or(count_in(chunk, "mpiprocs="), 1);
    double threads = fmax(floor(count_in(advised, "ncpus=") / ranks), 1);
    if (count_in(chunk, "ompthreads=") > threads)
        set_count_in(&chunk, "ompthreads=", threads);
    /* PBS refuses a job whose vmem is less than its mem. */
    if (bytes_in(chunk, "vmem=") < bytes_in(chunk, "mem="))
        set_in(&chunk, "vmem=", NULL);
    return chunk;
}

/* Translates the older "2:ppn=8:gpus=2:skylake", which may begin with a host name, into select. */
static char *select_for_nodes(const char *nodes)
{
    GString *select = g_string_new(NULL);
    g_auto(GStrv) items = g_strsplit(nodes, ":", -1);
    for (char **item = items; *item; item++) {
        if (item == items)
            g_string_printf(select, known(parse_count(*item)) ? "%s" : "1:host=%s", *item);
        else if (g_str_has_prefix(*item, "ppn="))
            g_string_append_printf(select, ":mpiprocs=%s", *item + strlen("ppn="));
        else if (g_str_has_prefix(*item, "gpus="))
            g_string_append_printf(select, ":n%s", *item);
        else
            g_string_append_printf(select, ":%s%s", *item, strchr(*item, '=') ? "" : "=True");
    }
    return g_string_free(select, FALSE);
}

/* A script that uses job-wide ncpus or mem keeps that form, since some sites accept no other. */
static bool apply_to_whole_job(struct script *script, const char *advised)
{
    g_autofree char *cpus = find_resource(script, "ncpus="),
                    *memory = find_resource(script, "mem=");
    g_autofree char *virtual = find_resource(script, "vmem=");
    if (!cpus && !memory)
        return false;
    for (const char *const *prefix = AMOUNTS; *prefix; prefix++) {
        g_autofree char *value = script_list_find(advised, ':', *prefix);
        if (value)
            set_resource(script, *prefix, value);
    }
    if (bytes_of(virtual) < bytes_in(advised, "mem="))
        set_resource(script, "vmem=", NULL);
    return true;
}

static bool apply_select(struct script *script, const char *advised, GError **error)
{
    g_autofree char *own = find_resource(script, "select="),
                    *nodes = find_resource(script, "nodes=");
    if (strchr(own ?: nodes ?: "", '+'))
        return fail_with(error, "it asks for chunks of several kinds, and the advice is for one");
    if (!own && !nodes && apply_to_whole_job(script, advised))
        return true;
    own = own ?: select_for_nodes(nodes ?: "1");
    g_autofree char *merged = merge_select(own, advised), *gpus = find_resource(script, "ngpus=");
    if (gpus && !known(count_in(merged, "ngpus=")))
        set_in(&merged, "ngpus=", gpus);
    /* These cannot stand beside select. */
    for (const char *const *prefix =
             WORDS("nodes=", "ncpus=", "mem=", "vmem=", "ngpus=", "mpiprocs=");
         *prefix; prefix++)
        set_resource(script, *prefix, NULL);
    set_resource(script, "select=", merged);
    return true;
}

bool openpbs_apply(struct script *script, const struct script *advice,
                   const char *remove G_GNUC_UNUSED, GError **error)
{
    g_autofree char *select = find_resource(advice, "select=");
    g_autofree char *time = find_resource(advice, "walltime=");
    if (select && !apply_select(script, select, error))
        return false;
    if (time) {
        for (const char *const *prefix = WORDS("min_walltime=", "max_walltime=", "soft_walltime=");
             *prefix; prefix++)
            set_resource(script, *prefix, NULL);
        set_resource(script, "walltime=", time);
    }
    return true;
}
