/* The rules about CPUs. They judge by the core: one busy thread on each core is full use, whatever
 * its siblings do. A smaller request is sized from the busiest sampling period, so the job runs no
 * slower. */
#include "advice/review.h"

#include "util/text.h"

/* CPUs that a job's shell and its scheduler's helpers add, at their peak and on average. */
#define PEAK_NOISE 0.25
#define MEAN_NOISE 0.05
/* An unconfined job overuses its request once its mean load exceeds it by this factor. */
#define OVERUSE 1.25

/* In CPUs, on the node that is busiest for its size, scaled to the size of review->node. */
struct load {
    double mean, peak, cores;
};

/* The mean is unknown unless every node's is known. */
static struct load load_of(const struct review *review)
{
    const struct request *held = &review->held;
    struct load load = { UNKNOWN, UNKNOWN, ceil(held->cpus / held->threads_per_core) };
    for (unsigned n = 0; n < review->nodes->len; n++) {
        const struct job_usage *node = review->nodes->pdata[n];
        double scale = held->cpus / node->values[JOB_CPUS];
        double mean = node_rate(node, JOB_CPU_SECONDS) * scale;
        if (!known(mean))
            return (struct load){ UNKNOWN, UNKNOWN, UNKNOWN };
        load.mean = fmax(load.mean, mean);
        load.peak = fmax(load.peak, node->values[JOB_USAGE_CPU_PEAK] * scale);
    }
    if (review->record->array) {
        load.mean = fmax(load.mean, review_most(review, RECORD_NODE_CPUS_BUSY));
        load.peak = fmax(load.peak, review_most(review, RECORD_NODE_CPU_PEAK));
    }
    load.peak = fmax(load.peak, load.mean);
    return load;
}

static double cores_needed(struct load load)
{
    return fmax(ceil(fmax(load.peak - PEAK_NOISE, load.mean - MEAN_NOISE)), 1);
}

/* The fraction of its run in which the job had work and no CPU for it. */
static double waiting(const struct review *review)
{
    double most = UNKNOWN;
    for (unsigned n = 0; n < review->nodes->len; n++) {
        const struct job_usage *node = review->nodes->pdata[n];
        most =
            fmax(most, fmax(node_rate(node, JOB_PRESSURE_CPU), node_rate(node, JOB_CPU_THROTTLED)));
    }
    return most > 1 ? 1 : most;
}

/* "8 CPUs busy", "16 CPUs (8 cores) busy on its busiest node" */
static char *held_text(const struct review *review, struct load load)
{
    GString *text = g_string_new(NULL);
    double cpus = review->held.cpus;
    g_string_printf(text, "%s CPU%s", units_number(cpus).text, plural(cpus));
    if (review->held.threads_per_core > 1)
        g_string_append_printf(text, " (%.0f core%s)", load.cores, plural(load.cores));
    g_string_append(text, review->record->values[RECORD_NODES] > 1 ? " busy on its busiest node"
                                                                   : " busy");
    return g_string_free(text, FALSE);
}

static bool set_cpus(struct review *review, double cpus, bool serial, unsigned *items)
{
    if (!review->script_format)
        review->next.cpus = cpus;
    else if (!review->script_format->set_cpus(&review->next, cpus, serial))
        return false;
    *items = REQUEST_CPUS;
    return true;
}

/* Cuts the request if that is safe, and returns the sentence that says what to do. */
static char *cut(struct review *review, double cores, bool serial, unsigned *items)
{
    const char *doubt = review_unsure(review);
    if (doubt)
        return g_strdup(doubt);
    if (review_is_exclusive(review))
        return g_strdup_printf(
            " It had the whole node: where nodes are shared, %.0f core%s would do.", cores,
            plural(cores));
    if (!set_cpus(review, cores * review->held.threads_per_core, serial, items))
        return g_strdup(" Try fewer tasks, if the program allows that.");
    double given = ceil(review->next.cpus / review->held.threads_per_core);
    return g_strdup_printf(" %.0f core%s would do.", given, plural(given));
}

char *judge_cpu_starved(struct review *review, unsigned *items)
{
    struct load load = load_of(review);
    double cpus = review->held.cpus, waited = waiting(review);
    bool overuses = load.mean > cpus * OVERUSE;
    if (!known(load.mean) || (!overuses && !(waited > review->options->cpu_starved)))
        return NULL;
    review->starved = true;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "It held %s CPU%s and kept %s busy", units_number(cpus).text,
                    plural(cpus), units_number(load.mean).text);
    if (waited > review->options->cpu_starved)
        g_string_append_printf(text, ", and waited for a CPU for %s of its run",
                               units_percent(waited).text);
    if (load.mean < cpus * review->options->cpu_low) {
        g_string_append(text, ". Its threads are bound to too few CPUs, or other jobs share them.");
        return g_string_free(text, FALSE);
    }
    double room = review->node->values[JOB_USAGE_NODE_CPUS];
    double wanted = fmin(ceil(overuses ? cores_needed(load) : 2 * cpus), room);
    struct request before = review->next;
    if (known(room) && wanted > cpus && set_cpus(review, wanted, false, items) &&
        review->next.cpus <= room) {
        g_string_append_printf(text, ". Start fewer threads, or ask for %.0f CPUs.",
                               review->next.cpus);
    } else {
        review->next = before;
        *items = 0;
        g_string_append(text, ". Start no more threads than it has CPUs.");
    }
    return g_string_free(text, FALSE);
}

static bool is_serial(const struct review *review, struct load load)
{
    return review->held.nodes == 1 && !(review->next.gpus > 0) && load.cores > 1 &&
           load.mean >= review->options->cpu_serial && cores_needed(load) == 1;
}

char *judge_cpu_serial(struct review *review, unsigned *items)
{
    struct load load = load_of(review);
    if (review->starved || !is_serial(review, load))
        return NULL;
    g_autofree char *held = held_text(review, load);
    g_autofree char *cure = cut(review, 1, true, items);
    return g_strdup_printf("%s kept just one of its %s, as a serial program does.%s",
                           review->subject, held, cure);
}

char *judge_cpu_low(struct review *review, unsigned *items)
{
    const struct advice_options *options = review->options;
    struct load load = load_of(review);
    double gpus = known_or(review->next.gpus, 0), use = load.mean / load.cores;
    if (review->starved || is_serial(review, load) || !(use < options->cpu_low) ||
        load.cores <= fmax(1, gpus * options->cores_per_gpu))
        return NULL;
    /* A GPU waits whenever the thread that feeds it does. */
    double cores = gpus > 0 ? fmax(cores_needed(load), gpus) + 1 : cores_needed(load);
    /* With no core to spare the request is right, and only a much lower use is worth a finding. */
    if (cores >= load.cores && use >= options->cpu_low / 2)
        return NULL;
    g_autofree char *held = held_text(review, load);
    g_autofree char *cure = cores < load.cores
                                ? cut(review, cores, false, items)
                                : g_strdup(" Run its parallel part as a job of its own.");
    return g_strdup_printf("%s kept on average %s of its %s (%s), and %s at its peak.%s",
                           review->subject, units_number(load.mean).text, held,
                           units_percent(use).text, units_number(load.peak).text, cure);
}
