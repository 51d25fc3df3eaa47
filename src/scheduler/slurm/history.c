/* Slurm's account of its jobs: from sacct or, where there is no accounting storage, from what the
 * controller still remembers. That is asked with squeue, since nothing in the output of scontrol
 * tells a job's fields from lines that its owner has put into its name. */
#include <string.h>

#include "scheduler/accounting.h"
#include "scheduler/slurm/command.h"
#include "scheduler/slurm/history_exits.h"
#include "scheduler/slurm/history_gpus.h"
#include "scheduler/slurm/sacct.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/error.h"

#define ENDED_STATES "BF,CA,CD,DL,F,NF,OOM,PR,RQ,RS,TO"
#define EARLIEST 86400.0 /* to sacct, the time 0 means today */
#define SHORTEST_WINDOW 2
#define IDS_PER_COMMAND 2000

struct search {
    const struct accounting_query *query;
    GPtrArray *runs; /* of struct slurm_run */
};

static GString *ask(const struct search *search, struct slurm_command command, GError **error)
{
    command.deadline = search->query->deadline;
    command.limit = command.limit ?: ACCOUNTING_OUTPUT_LIMIT;
    return slurm_command_run(&command, error);
}

static char *time_option(const char *name, double time)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc((gint64)time);
    g_autofree char *text = g_date_time_format(date, "%Y-%m-%dT%H:%M:%S");
    return g_strconcat(name, text, NULL);
}

/* The window is a second wider at each end, since Slurm's versions differ on what an end holds. */
static bool ask_sacct(struct search *search, double since, double until, const char *states,
                      const char *ids, GError **error)
{
    /* sacct takes its delimiter only on the command line, where another user can read it and put it
     * into a name. So a second secret, after each time, tells the true rows. */
    struct secret_mark mark = secret_mark_new();
    g_autofree char *times = g_strconcat("%s ", secret_mark_new().text, NULL);
    g_autofree char *format = slurm_table_format(TABLE_SACCT, mark.text);
    g_autofree char *start = time_option("--starttime=", since - 1);
    g_autofree char *end = time_option("--endtime=", until + 1);
    g_autofree char *delimiter = g_strconcat("--delimiter=", mark.text, NULL);
    const char *const argv[] = { "sacct",
                                 "--allusers",
                                 "--allocations",
                                 "--duplicates",
                                 "--local",
                                 "--noheader",
                                 "--noconvert",
                                 "--parsable",
                                 delimiter,
                                 "--format",
                                 format,
                                 start,
                                 end,
                                 states ?: ids,
                                 states ? ids : NULL,
                                 NULL };
    size_t limit = !ids && until - since >= SHORTEST_WINDOW ? CHILD_OUTPUT_LIMIT : 0;
    g_autoptr(GString) output =
        ask(search, (struct slurm_command){ argv, times, .limit = limit }, error);
    return output && slurm_table_read(TABLE_SACCT, output->str, mark.text, times + strlen("%s"),
                                      search->runs, error);
}

/* Past our limit, slurmdbd's own on a reply, or the site's MaxQueryTimeRange. */
static bool asked_too_much(const GError *error)
{
    return error_is(error, ERROR_TOO_LARGE) || strstr(error->message, "exceeds size limit") ||
           strstr(error->message, "Too wide of a date range");
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the window
static bool ask_window(struct search *search, double since, double until, const char *states,
                       GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (ask_sacct(search, since, until, states, NULL, &cause))
        return true;
    if (!asked_too_much(cause) || until - since < SHORTEST_WINDOW) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return false;
    }
    double middle = floor((since + until) / 2);
    return ask_window(search, since, middle, states, error) &&
           ask_window(search, middle, until, states, error);
}

static bool is_resizing(const struct slurm_run *run)
{
    return strcmp(run->verdict->state, STATE_RESIZING) == 0;
}

/* Asks for the rows of the wanted runs' ids, at any time. */
static bool ask_again(struct search *search,
                      bool (*wanted)(const struct slurm_run *run, double since), const char *states,
                      GError **error)
{
    g_autoptr(GString) ids = g_string_new("--jobs");
    for (unsigned i = 0, listed = 0, count = search->runs->len; i < count; i++) {
        const struct slurm_run *run = search->runs->pdata[i];
        if (wanted(run, search->query->since))
            g_string_append_printf(ids, "%c%s", listed++ ? ',' : '=', run->verdict->is.id);
        if (listed == 0 || (listed < IDS_PER_COMMAND && i + 1 < count))
            continue;
        if (!ask_sacct(search, EARLIEST, clock_wall() + 86400, states, ids->str, error))
            return false;
        g_string_assign(ids, "--jobs");
        listed = 0;
    }
    return true;
}

static bool goes_on(const struct slurm_run *run, double since G_GNUC_UNUSED)
{
    return is_resizing(run);
}

/* All that marks the row after a resize is that it was submitted and started in the same second. */
static bool may_have_begun_earlier(const struct slurm_run *run, double since)
{
    return run->submitted == run->verdict->values[VERDICT_START] && run->submitted < since;
}

static bool ask_database(struct search *search, GError **error)
{
    const struct accounting_query *query = search->query;
    double until = ceil(fmin(fmax(query->until, EARLIEST), clock_wall() + 86400));
    double since = floor(fmin(fmax(query->since, EARLIEST), until));
    /* A job that ran in the window and did not end in it was running at its end. */
    double last = fmin(until, floor(clock_wall()));
    return (!query->with_running || ask_sacct(search, last, last, "--state=R,S", NULL, error)) &&
           ask_window(search, since, until, "--state=" ENDED_STATES, error) &&
           ask_again(search, goes_on, NULL, error) &&
           ask_again(search, may_have_begun_earlier, "--state=RS", error);
}

static bool ask_controller(const struct search *search, bool with_running, GPtrArray *runs,
                           GError **error)
{
    struct secret_mark mark = secret_mark_new();
    g_autofree char *format = slurm_table_format(TABLE_SQUEUE, mark.text);
    const char *states = with_running ? "--states=all" : "--states=" ENDED_STATES;
    const char *const argv[] = { "squeue", "--all", "--local", "--noheader", states, NULL };
    g_autoptr(GString) output =
        ask(search, (struct slurm_command){ argv, .squeue_format = format }, error);
    return output && slurm_table_read(TABLE_SQUEUE, output->str, mark.text, "", runs, error);
}

static GPtrArray *runs_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)slurm_run_free);
}

static void ask_for_exits(const struct search *search, GPtrArray *doubtful)
{
    g_autofree char *start = time_option("--starttime=", EARLIEST);
    for (unsigned first = 0; first < doubtful->len; first += IDS_PER_COMMAND) {
        g_autoptr(GString) ids = g_string_new("--jobs");
        for (unsigned i = first; i < MIN(first + IDS_PER_COMMAND, doubtful->len); i++)
            g_string_append_printf(ids, "%c%s", i > first ? ',' : '=',
                                   ((struct verdict *)doubtful->pdata[i])->is.id);
        const char *const argv[] = { "sacct",        "--allusers", "--allocations",
                                     "--duplicates", "--local",    "--json",
                                     start,          ids->str,     NULL };
        g_autoptr(GString) output = ask(search, (struct slurm_command){ .argv = argv }, NULL);
        if (!output)
            return;
        exits_take_json(doubtful, output->str);
    }
}

/* A code that cannot be had is unknown, and costs nothing else. */
static void mend_exits(const struct search *search)
{
    g_autoptr(GPtrArray) doubtful = exits_in_doubt(search->runs);
    if (doubtful->len == 0)
        return;
    const char *const argv[] = { "sacct", "--version", NULL };
    g_autoptr(GString) version = ask(search, (struct slurm_command){ .argv = argv }, NULL);
    enum exit_source source = exits_source(version ? version->str : "");
    if (source == EXITS_IN_TABLE)
        return;
    g_autoptr(GPtrArray) remembered = runs_new();
    ask_controller(search, false, remembered, NULL);
    g_autoptr(GPtrArray) forgotten = exits_take_remembered(doubtful, remembered);
    if (source == EXITS_IN_JSON)
        ask_for_exits(search, forgotten);
}

static bool find_runs(struct search *search, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (ask_database(search, &cause)) {
        mend_exits(search);
        return true;
    }
    if (error_is(cause, ERROR_NOT_FOUND) || strstr(cause->message, "storage is disabled"))
        return ask_controller(search, search->query->with_running, search->runs, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static int compare_numbers(double a, double b)
{
    return (a > b) - (a < b);
}

/* Of two rows for the same piece, one that has ended comes first. */
static int compare_runs(const void *first, const void *second)
{
    const struct slurm_run *a = *(void *const *)first, *b = *(void *const *)second;
    const double *x = a->verdict->values, *y = b->verdict->values;
    return strcmp(a->verdict->is.id, b->verdict->is.id)
               ?: compare_numbers(x[VERDICT_START], y[VERDICT_START])
               ?: compare_numbers(a->submitted, b->submitted)
               ?: compare_numbers(known_or(x[VERDICT_END], INFINITY),
                                  known_or(y[VERDICT_END], INFINITY));
}

static double charged_seconds(const struct verdict *verdict)
{
    const double *values = verdict->values;
    return fmax(known_or(values[VERDICT_END], clock_wall()) - values[VERDICT_START] -
                    known_or(values[VERDICT_SUSPENDED], 0),
                0);
}

/* A resized job is one run that holds the mean of its sizes, so that its hours are Slurm's. */
static void prepend_piece(struct verdict *later, struct verdict *earlier)
{
    static const enum verdict_value held[] = { VERDICT_CPUS, VERDICT_GPUS, VERDICT_MEMORY };
    double *values = later->values, before = charged_seconds(earlier);
    double weight = before > 0 ? before / (before + charged_seconds(later)) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(held); i++)
        values[held[i]] += (earlier->values[held[i]] - values[held[i]]) * weight;
    values[VERDICT_START] = earlier->values[VERDICT_START];
    values[VERDICT_SUSPENDED] =
        add_known(values[VERDICT_SUSPENDED], earlier->values[VERDICT_SUSPENDED]);
    if (earlier->is.nodes > later->is.nodes) {
        later->is.nodes = earlier->is.nodes;
        g_free(later->hosts);
        later->hosts = g_steal_pointer(&earlier->hosts);
    }
}

/* Drops the rows that came twice, and joins the pieces of resized jobs. */
static GPtrArray *whole_runs(GPtrArray *runs)
{
    GPtrArray *whole = g_ptr_array_new();
    g_ptr_array_sort(runs, compare_runs);
    double last_start = UNKNOWN;
    for (unsigned i = 0; i < runs->len; i++) {
        struct slurm_run *run = runs->pdata[i];
        struct slurm_run *last = whole->len ? whole->pdata[whole->len - 1] : NULL;
        bool same_id = last && strcmp(last->verdict->is.id, run->verdict->is.id) == 0;
        double start = run->verdict->values[VERDICT_START];
        if (same_id && start == last_start && run->submitted == last->submitted &&
            is_resizing(last) <= is_resizing(run))
            continue;
        last_start = start;
        if (same_id && is_resizing(last) && start <= last->verdict->values[VERDICT_END] + 1) {
            prepend_piece(run->verdict, last->verdict);
            g_ptr_array_remove_index(whole, whole->len - 1);
        }
        g_ptr_array_add(whole, run);
    }
    return whole;
}

static void count_gpus(const struct search *search)
{
    const char *const show[] = { "scontrol", "show", "config", NULL };
    g_autoptr(GString) config = ask(search, (struct slurm_command){ .argv = show }, NULL);
    const char *const argv[] = { "sinfo", "--all", "--local", "--noheader", "-o", "%N %G", NULL };
    g_autoptr(GString) nodes =
        config ? ask(search, (struct slurm_command){ .argv = argv }, NULL) : NULL;
    g_autoptr(gpu_census) census =
        gpu_census_new(config ? config->str : NULL, nodes ? nodes->str : NULL);
    for (unsigned i = 0; i < search->runs->len; i++) {
        const struct slurm_run *run = search->runs->pdata[i];
        gpu_census_count(census, run->tres, run->verdict);
    }
}

static bool list(const struct accounting_query *query, GPtrArray *verdicts, GError **error)
{
    g_autoptr(GPtrArray) runs = runs_new();
    struct search search = { query, runs };
    if (!find_runs(&search, error))
        return false;
    if (runs->len > 0)
        count_gpus(&search);
    g_autoptr(GPtrArray) whole = whole_runs(runs);
    for (unsigned i = 0; i < whole->len; i++) {
        struct slurm_run *run = whole->pdata[i];
        if (!is_resizing(run) && accounting_wants(query, run->verdict))
            g_ptr_array_add(verdicts, g_steal_pointer(&run->verdict));
    }
    return true;
}

const struct accounting slurm_accounting = { list,
                                             slurm_list_queued_arrays,
                                             { "sacct", "squeue" } };
