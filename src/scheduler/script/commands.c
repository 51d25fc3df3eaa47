#include "scheduler/script/commands.h"

#include <string.h>

#include "scheduler/script/words.h"
#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#define OPERATORS ";&|<>()"

/* A variable whose value begins with an option, as in ARGS="-n 4" or ARGS=(-n 4), or adds to it. */
#define LIST_ASSIGNMENT                                                                            \
    "(?<![^\\s;&|(])(\\w++)\\+?=([\"'(]?)(?:(?<!=)[\\s\\\\]*+(?:\\$\\{?\\1\\}?[\\s\\\\]++)?)?"     \
    "(?=[\"']?-)"

struct launches {
    struct script *script;
    GHashTable *lists;    /* the names of such variables */
    GHashTable *expanded; /* those that stand among a launcher's options */
};

/* Between a quote or a parenthesis and its closer, the options may go on over several lines. */
static bool next_word(const char *text, size_t *at, char closer, struct word *word)
{
    for (;;) {
        *at += strspn(text + *at, closer ? BLANKS "\n" : BLANKS);
        if (!text_after(text + *at, "\\\n"))
            break;
        *at += 2;
    }
    char stops[] = OPERATORS "?";
    stops[strlen(OPERATORS)] = closer;
    return word_read(text, at, stops, true, word);
}

static bool expands_list(struct launches *launches, const char *word)
{
    const char *start = text_after(word, "${") ?: text_after(word, "$") ?: "";
    g_autofree char *name = g_strndup(start, strspn(start, NAME_LETTERS));
    if (!g_hash_table_contains(launches->lists, name))
        return false;
    g_hash_table_add(launches->expanded, g_steal_pointer(&name));
    return true;
}

/* A launcher's own options end at the first word that is neither an option nor its value. The
 * search goes on from the end of that word, which is returned, so that no text is rescanned. */
static size_t read_options(struct launches *launches, const char *kind, size_t at, char closer)
{
    struct script *script = launches->script;
    const struct script_option mark = {
        .name = kind, .value = g_strdup(""), .start = at, .end = at, .of_step = true
    };
    g_array_append_val(script->options, mark);
    for (;;) {
        g_auto(word_t) word = { 0 }, next = { 0 };
        size_t after = at;
        if (!next_word(script->commands, &after, closer, &word) ||
            (*word.text != '-' && !expands_list(launches, word.text)))
            return after;
        at = after;
        bool has_next = next_word(script->commands, &after, closer, &next);
        if (script_take_option(script, &word, has_next ? &next : NULL, true))
            at = after;
    }
}

static GMatchInfo *search(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    GMatchInfo *found = NULL;
    g_regex_match(regex, text, 0, &found);
    return found;
}

#define MATCH_FOREACH(found, pattern, text)                                                        \
    for (g_autoptr(GMatchInfo)(found) = search(pattern, text); g_match_info_matches(found);        \
         g_match_info_next(found, NULL))

static size_t end_of(const GMatchInfo *found)
{
    int end = 0;
    g_match_info_fetch_pos(found, 0, NULL, &end);
    return (size_t)end;
}

/* The command may follow any word, as in "timeout 1h srun", begin a string, or be "$SRUN". */
static void read_calls(struct launches *launches, const char *command)
{
    g_autofree char *pattern = g_strdup_printf(
        "\\b(?:echo|printf)\\b[^;&|\\n`(]*+(*SKIP)(*F)|"
        "(?|([\"'`])(?:[\\w/]*/)?%s|()(?<![\\w.$-])%s|()\\$\\{?(?i:%s)\\}?)(?=[ \\t\\\\])",
        command, command, command);
    size_t done = 0;
    MATCH_FOREACH (found, pattern, launches->script->commands) {
        g_autofree char *quote = g_match_info_fetch(found, 1);
        if (end_of(found) > done)
            done = read_options(launches, SCRIPT_CALL, end_of(found), *quote);
    }
}

static int by_place(const void *first, const void *second)
{
    const struct script_option *a = first, *b = second;
    return compare_numbers(a->start, b->start);
}

unsigned script_read_launches(struct script *script, const char *command)
{
    g_autoptr(GHashTable) lists = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) expanded = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct launches launches = { script, lists, expanded };
    unsigned first = script->options->len;
    MATCH_FOREACH (found, LIST_ASSIGNMENT, script->commands)
        g_hash_table_add(lists, g_match_info_fetch(found, 1));
    read_calls(&launches, command);
    size_t done = 0;
    MATCH_FOREACH (found, LIST_ASSIGNMENT, script->commands) {
        g_autofree char *name = g_match_info_fetch(found, 1);
        g_autofree char *closer = g_strdelimit(g_match_info_fetch(found, 2), "(", ')');
        if (end_of(found) > done && g_hash_table_contains(expanded, name))
            done = read_options(&launches, SCRIPT_LIST, end_of(found), *closer);
    }
    g_array_sort(script->options, by_place);
    return first;
}

bool script_runs_side_by_side(const struct script *script)
{
    return g_regex_match_simple("(?<![&|<>])&(?![&>])|(?:^|[\\s|(\"])(?:parallel|xargs)\\s",
                                script->commands, G_REGEX_RAW, 0);
}

bool script_reads_variable(const struct script *script, const char *name)
{
    g_autofree char *commands = g_strdup(script->commands);
    for (unsigned i = 0; i < script->options->len; i++) {
        const struct script_option *option = SCRIPT_OPTION(script, i);
        if (option->removed || option->replacement)
            blank(commands + option->start, commands + option->end);
    }
    /* Arithmetic and Python read it with no dollar sign. */
    g_autofree char *use = g_strdup_printf("\\{%s:?[-=](*SKIP)(*F)|\\b%s\\b(?!=)", name, name);
    return g_regex_match_simple(use, commands, G_REGEX_RAW, 0);
}

bool script_check_ranks(const struct script *script, double before, double after, GError **error)
{
    MATCH_FOREACH (
        found,
        "(?<![\\w.-])mpi(?:run|exec)(?:\\.\\w+)?(?:[\\s\\\\]++-\\S++(?: ++[^-\\s]\\S*+)?){0,16}?"
        "[\\s\\\\]++--?np?[ =]++(\\d++)",
        script->commands) {
        g_autofree char *number = g_match_info_fetch(found, 1);
        double ranks = g_ascii_strtod(number, NULL);
        if (ranks > after && ranks <= before)
            return fail_with(error,
                             "line %u starts %.0f MPI ranks, and the advice leaves room for %.0f; "
                             "lower that number, or leave it to mpirun",
                             script_line_at(script, end_of(found)), ranks, after);
    }
    return true;
}
