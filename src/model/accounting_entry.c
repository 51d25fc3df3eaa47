#include "model/accounting_entry.h"

#include "util/number.h"

/* A scheduler calls a job running for a moment after its last process has gone. */
#define WIND_DOWN_SECONDS 10
/* Its database can be this far behind with nothing being wrong. */
#define LAG_SECONDS 600

const char *const state_names[] = { STATE_RUNNING, STATE_ENDED, STATE_LOST, "completed",
                                    "failed",      "cancelled", "timeout",  "out_of_memory",
                                    "node_fail",   "preempted", "requeued", NULL };

struct verdict *verdict_new(void)
{
    struct verdict *verdict = g_new0(struct verdict, 1);
    job_identity_init(&verdict->is);
    set_unknown(verdict->values, VERDICT_VALUE_COUNT);
    verdict->sizes = resizes_new();
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    if (!verdict)
        return;
    job_identity_clear(&verdict->is);
    g_free(verdict->manager);
    g_free(verdict->state);
    g_free(verdict->hosts);
    g_clear_pointer(&verdict->host_names, g_ptr_array_unref);
    g_free(verdict->gpu_model);
    g_array_unref(verdict->sizes);
    g_free(verdict);
}

bool verdict_is_final(const struct verdict *verdict)
{
    return verdict && known(verdict->values[VERDICT_END]);
}

static double last_word(const struct verdict *verdict)
{
    return known_or(verdict->values[VERDICT_END], verdict->values[VERDICT_ASKED]);
}

double verdict_seconds(const struct verdict *verdict)
{
    const double *values = verdict->values;
    return fmax(last_word(verdict) - values[VERDICT_START] - known_or(values[VERDICT_SUSPENDED], 0),
                0);
}

struct run_size verdict_size(const struct verdict *verdict)
{
    const double *values = verdict->values;
    return (struct run_size){ values[VERDICT_START],
                              { values[VERDICT_CPUS], values[VERDICT_GPUS] } };
}

struct open_end verdict_open_end(const struct verdict *verdict, struct sighting nodes)
{
    const double *said = verdict->values;
    double start = said[VERDICT_START], asked = said[VERDICT_ASKED], alive = said[VERDICT_ALIVE];
    double limit = start + known_or(said[VERDICT_SUSPENDED], 0) + verdict->is.time_limit;
    /* A job that the controller has let run past its limit was right to do so. */
    double latest = known(limit) ? fmax(limit, alive) : INFINITY;
    bool gone = known(said[VERDICT_GONE]), overdue = asked > latest + LAG_SECONDS;
    if (nodes.running && !(gone && nodes.last > latest))
        return (struct open_end){ .time = nodes.last };

    /* What ended before the run began is of an earlier run. */
    bool seen_over = (nodes.ended && nodes.last > start) ||
                     (!nodes.running && asked < nodes.last + WIND_DOWN_SECONDS);
    double evidence = seen_over ? nodes.last : fmax(nodes.last, alive), end = evidence;
    if (gone)
        end = known(evidence) ? fmin(evidence, latest)
              : known(limit)  ? fmin(limit, said[VERDICT_GONE])
                              : start;
    else if (!seen_over && !known(alive))
        end = fmax(evidence, fmin(asked, latest));
    double last_sign = fmin(known_or(evidence, start), end);
    return (struct open_end){ end, seen_over || gone || overdue,
                              (gone || overdue) && asked > last_sign + LAG_SECONDS };
}

static void replace_text(char **text, const char *with)
{
    g_free(*text);
    *text = g_strdup(with);
}

static void inherit_presence(double *values, const double *earlier)
{
    if (known(values[VERDICT_GONE]) || !known(values[VERDICT_ALIVE]))
        values[VERDICT_GONE] = fmin(values[VERDICT_GONE], earlier[VERDICT_GONE]);
    /* A database goes on adding to the suspended time of a job that it lost in that state. */
    if (known(values[VERDICT_GONE] + earlier[VERDICT_GONE]))
        values[VERDICT_SUSPENDED] = earlier[VERDICT_SUSPENDED];
    values[VERDICT_ALIVE] = known_or(values[VERDICT_ALIVE], earlier[VERDICT_ALIVE]);
}

static void inherit_sizes(struct verdict *verdict, const struct verdict *earlier, double resized)
{
    static const enum verdict_value sizes[][2] = { { VERDICT_CPUS, VERDICT_LAST_CPUS },
                                                   { VERDICT_GPUS, VERDICT_LAST_GPUS },
                                                   { VERDICT_MEMORY, VERDICT_LAST_MEMORY } };
    double *is = verdict->values, seconds = verdict_seconds(verdict);
    const double *was = earlier->values;
    double from = last_word(earlier), to = last_word(verdict);
    double before = fmin(verdict_seconds(earlier), seconds);
    double since = fmin(known_or(resized, (from + to) / 2) - from, seconds - before);
    struct run_size first = verdict_size(earlier), next = verdict_size(verdict);
    next.from = verdict_is_final(earlier) ? UNKNOWN : from + fmax(since, 0);
    resizes_continue(verdict->sizes, earlier->sizes, &first, &next);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        enum verdict_value mean = sizes[i][0], last = sizes[i][1];
        double size = is[mean], former = known_or(was[last], was[mean]);
        if (!known(size + former) || (size == former && !known(was[last])) || !(seconds > 0))
            continue;
        double more = (was[mean] - size) * before + (former - size) * fmax(since, 0);
        is[mean] = known(was[VERDICT_END]) ? was[mean] : size + more / seconds;
        is[last] = size;
    }
    if (earlier->is.nodes > verdict->is.nodes) {
        verdict->is.nodes = earlier->is.nodes;
        replace_text(&verdict->hosts, earlier->hosts);
    }
}

static void inherit_gpus(struct verdict *verdict, const struct verdict *earlier)
{
    verdict->values[VERDICT_GPUS] = earlier->values[VERDICT_GPUS];
    verdict->values[VERDICT_GPU_DEVICES] = earlier->values[VERDICT_GPU_DEVICES];
    replace_text(&verdict->gpu_model, earlier->gpu_model);
}

void verdict_inherit(struct verdict *verdict, const struct verdict *earlier, double resized)
{
    double *is = verdict->values;
    const double *was = earlier->values;
    bool repeated = is[VERDICT_END] == was[VERDICT_END];
    if (!known(is[VERDICT_END]))
        inherit_presence(is, was);
    if (verdict->last_size_only)
        inherit_sizes(verdict, earlier, resized);
    /* The settings were nearer to the job's time when they were first used. */
    bool counted_before = verdict->gpus_by_settings && repeated &&
                          is[VERDICT_CPUS] == was[VERDICT_CPUS] &&
                          !(fabs(is[VERDICT_GPU_DEVICES] - was[VERDICT_GPU_DEVICES]) > 0);
    if (known(was[VERDICT_GPUS]) && (counted_before || !known(is[VERDICT_GPUS])))
        inherit_gpus(verdict, earlier);
    if (!repeated)
        return;
    /* Older Slurm can tell the exit code only for some minutes after the end. */
    is[VERDICT_EXIT_CODE] = known_or(is[VERDICT_EXIT_CODE], was[VERDICT_EXIT_CODE]);
    /* sacct looks a uid up when it is asked, and by then the user may have left. */
    if (earlier->is.user && verdict->is.uid == earlier->is.uid)
        replace_text(&verdict->is.user, earlier->is.user);
}
