/* Among all of a job's -R strings, LSF accepts only one section of most kinds, such as span[...],
 * and each resource only once in rusage[...]. So advice is merged into the script's own section. */
#include "scheduler/lsf/lsf.h"

#include <string.h>

#include "scheduler/script/commands.h"
#include "scheduler/script/directives.h"
#include "util/error.h"
#include "util/text.h"

static size_t read_option(const char *word, const char *next, const char **name, bool *takes_next)
{
    /* What follows a name is its value only if it cannot be another option, as -We is to -W. */
    static const char *const names[] = { "-n", "-M", "-W", "-R", "-gpu", "-wt", NULL };
    for (const char *const *full = names; *full; full++) {
        const char *rest = text_after(word, *full);
        if (rest && (!*rest || g_ascii_isdigit(*rest) || strchr(rest, '['))) {
            *name = *full;
            *takes_next = !*rest;
            return strlen(*full);
        }
    }
    *takes_next = *word == '-' && next && *next != '-';
    return 0;
}

const struct script_syntax lsf_syntax = { "#BSUB", read_option, .may_indent = true,
                                          .reads_whole_script = true };

struct section {
    struct script_option *option; /* NULL if the script has none */
    char *before, *inside, *after;
};

static void section_clear(struct section *section)
{
    g_free(section->before);
    g_free(section->inside);
    g_free(section->after);
}
typedef struct section section_t;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(section_t, section_clear)

/* The opening is such as "span[". */
static struct section section_in(struct script_option *option, const char *opening)
{
    const char *value = option->new_value ?: option->value, *start = strstr(value, opening);
    const char *inside = start ? start + strlen(opening) : "", *end = strchr(inside, ']');
    if (!end || option->removed || strcmp(option->name, "-R") != 0)
        return (struct section){ 0 };
    return (struct section){ option, g_strndup(value, start - value),
                             g_strndup(inside, end - inside), g_strdup(end + 1) };
}

/* The last section of this kind. */
static struct section find_section(const struct script *script, const char *opening)
{
    struct section found = { 0 };
    for (unsigned i = script->options->len; i-- > 0 && !found.option;)
        found = section_in(SCRIPT_OPTION(script, i), opening);
    return found;
}

/* An empty inside removes the section. */
static void set_section(struct script *script, const struct section *section, const char *opening,
                        const char *inside)
{
    g_autofree char *whole = *inside ? g_strconcat(opening, inside, "]", NULL) : g_strdup("");
    g_autofree char *value = g_strconcat(section->before ?: "", whole, section->after, NULL);
    if (section->option)
        script_change(section->option, g_strstrip(value));
    else if (*inside)
        script_add(script, "-R", value);
}

/* The items of rusage[...] stand between colons or commas. */
static char separator_of(const struct section *usage)
{
    return usage->inside && strchr(usage->inside, ',') ? ',' : ':';
}

static void set_usage_in(struct script *script, const struct section *usage, const char *prefix,
                         const char *value)
{
    g_autofree char *old = script_list_find(usage->inside, separator_of(usage), prefix);
    /* Between commas, a resource can have ":duration=..." after its amount. */
    g_autofree char *amount =
        value ? g_strconcat(value, old ? strchrnul(old, ':') : "", NULL) : NULL;
    g_autofree char *inside = script_list_set(usage->inside, separator_of(usage), prefix, amount);
    set_section(script, usage, "rusage[", inside);
}

/* Sets one resource where it last stood, and removes it elsewhere. NULL removes it everywhere. */
static void set_usage(struct script *script, const char *prefix, const char *value)
{
    for (unsigned i = script->options->len; i-- > 0;) {
        g_auto(section_t) own = section_in(SCRIPT_OPTION(script, i), "rusage[");
        g_autofree char *old = script_list_find(own.inside, separator_of(&own), prefix);
        if (old)
            set_usage_in(script, &own, prefix, g_steal_pointer(&value));
    }
    g_auto(section_t) last = find_section(script, "rusage[");
    if (value)
        set_usage_in(script, &last, prefix, value);
}

/* "core(8,same=socket)*2:cpubind=core" keeps all but its count. */
static void apply_affinity(struct script *script, const char *advised)
{
    g_auto(section_t) own = find_section(script, "affinity[");
    g_autoptr(GRegex) unit =
        g_regex_new("^\\s*(\\w+)\\s*\\(\\s*\\d+((?:[^()]|\\([^()]*\\))*\\))(?:\\*\\d+)?(.*)",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) old = NULL;
    g_autofree char *inside = NULL;
    if (own.inside && g_regex_match(unit, own.inside, 0, &old)) {
        g_auto(GStrv) pieces = g_match_info_fetch_all(old);
        const char *count = strchrnul(advised, '(');
        inside = g_strdup_printf("%s%.*s%s%s", strcmp(pieces[1], "thread") == 0 ? "thread" : "core",
                                 (int)strcspn(count, ")"), count, pieces[2], pieces[3]);
    }
    set_section(script, &own, "affinity[", inside ?: advised);
}

static void apply_gpus(struct script *script, const char *advised)
{
    const char *own = script_value(script, "-gpu");
    g_autofree char *options = g_strdup(g_strcmp0(own, "-") == 0 ? NULL : own);
    for (const char *const *prefix = WORDS("num=", "mig="); *prefix; prefix++) {
        g_autofree char *value = script_list_find(advised, ':', *prefix);
        g_autofree char *before = options;
        options = script_list_set(before, ':', *prefix, value);
    }
    script_set(script, "-gpu", options);
}

static bool check_simple(const struct script *script, GError **error)
{
    for (unsigned i = 0; i < script->options->len; i++) {
        const struct script_option *option = SCRIPT_OPTION(script, i);
        const char *usage = strstr(option->value, "rusage[");
        if (strcmp(option->name, "-R") == 0 &&
            (strchr(option->value, '{') || (usage && memchr(usage, '|', strcspn(usage, "]")))))
            return fail_with(error,
                             "line %u has a compound or alternative resource requirement, and the "
                             "record does not say which part the job got",
                             script_line_at(script, option->start));
    }
    return true;
}

/* The number that a value begins with, as in "8,16"; 0 if there is none. */
static double first_number(const char *value)
{
    return g_ascii_strtod(value ?: "", NULL);
}

/* "[HOURS:]MINUTES" */
static double seconds_of(const char *time)
{
    const char *colon = time ? strchr(time, ':') : NULL;
    return 60 * (colon ? 60 * first_number(time) + first_number(colon + 1) : first_number(time));
}

/* The signal that warns of the limit ends most jobs, so it must not come before the advised time.
 */
static void apply_time(struct script *script, const char *advised)
{
    double warning = seconds_of(script_value(script, "-wt"));
    double before = seconds_of(script_value(script, "-W")), seconds = seconds_of(advised) + warning;
    if (warning == 0 || before == 0 || seconds < before)
        script_set(script, "-W", directive_hours(seconds).text);
}

bool lsf_apply(struct script *script, const struct script *advice, const char *remove,
               GError **error)
{
    const char *slots = script_value(advice, "-n");
    if (!check_simple(script, error) ||
        (slots && !script_check_ranks(script, first_number(script_value(script, "-n")),
                                      first_number(slots), error)))
        return false;
    if (script_value(advice, "-W"))
        apply_time(script, script_value(advice, "-W"));
    for (const char *const *name = WORDS("-n", "-M"); *name; name++)
        if (script_value(advice, *name))
            script_set(script, *name, script_value(advice, *name));
    g_auto(section_t) span = find_section(advice, "span["), usage = find_section(advice, "rusage[");
    g_auto(section_t) affinity = find_section(advice, "affinity[");
    if (span.option) {
        g_auto(section_t) own = find_section(script, "span[");
        set_section(script, &own, "span[", span.inside);
    }
    if (affinity.option)
        apply_affinity(script, affinity.inside);
    if (usage.option)
        set_usage(script, "mem=", text_after(usage.inside, "mem="));
    const char *gpus = script_value(advice, "-gpu");
    if (!gpus && g_strcmp0(remove, "-gpu") != 0)
        return true;
    for (const char *const *prefix =
             WORDS("ngpus_physical=", "ngpus_shared=", "ngpus_excl_p=", "ngpus_excl_t=");
         *prefix; prefix++)
        set_usage(script, *prefix, NULL);
    if (gpus)
        apply_gpus(script, gpus);
    else
        script_remove(script, "-gpu");
    return true;
}
