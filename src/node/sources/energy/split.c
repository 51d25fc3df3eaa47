/* Each source has a pool that its meters fill, and each GPU has its own. At every periodic reading
 * the pool is settled: the running jobs claim their shares, and the rest is unattributed.
 *
 * A job that ends cannot wait for that. Its share leaves the pool at once, and its CPU time is left
 * out of the next division. RAPL is read on the spot for it. All other meters are too slow, so the
 * job gets an advance, estimated from the meter's last mean power, which the next reading
 * repays. */
#include "node/sources/energy/split.h"

#include "node/jobs/tracker.h"
#include "node/sources/energy/crosscheck.h"
#include "node/sources/energy/gpu_fractions.h"
#include "node/sources/energy/pool.h"
#include "util/number.h"

#define CARD_LIMIT 1024
/* A job's GPU energy counts as measured unless the advance is more than this fraction of it. */
#define MEASURED_ADVANCE 0.1

/* The period since a source was last settled. */
struct window {
    struct pool pool;
    double busy;       /* the node's CPU seconds at its start, plus those of jobs that left since */
    double gpu_joules; /* of all cards, less those of jobs that left; for ENERGY_NODE */
};

/* A job's counters at the start of the windows. */
struct marks {
    double cpu_seconds[ENERGY_SOURCE_COUNT];
    double gpu_joules, parts_joules; /* for ENERGY_NODE */
};

struct card {
    struct pool pool;
    double first_joules;
    double last_fraction; /* with one_job, what that had of it in the last reading */
};

struct split {
    struct window windows[ENERGY_SOURCE_COUNT]; /* that of ENERGY_GPU is not used */
    GHashTable *marks;                          /* by job */
    GHashTable *cards;                          /* by UUID and address */
    double gpus_gained;
    struct crosscheck check;
    bool one_job;
};

/* The fraction of the CPUs' energy due to a job that used own of the node's node_busy CPU seconds,
 * in a period of the given length. A node counts as at least one CPU busy, so that a job which only
 * sleeps is not given the energy of an idle machine. */
static double cpu_fraction(double own, double node_busy, double seconds)
{
    return own > 0 ? own / fmax(own, fmax(node_busy, seconds)) : own * 0;
}

struct split *split_new(bool one_job)
{
    struct split *split = g_new0(struct split, 1);
    split->one_job = one_job;
    for (int s = 0; s < ENERGY_SOURCE_COUNT; s++)
        split->windows[s] = (struct window){ .pool = pool_new(), .busy = UNKNOWN };
    split->check = crosscheck_new();
    split->marks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    split->cards = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return split;
}

void split_free(struct split *split)
{
    g_hash_table_unref(split->marks);
    g_hash_table_unref(split->cards);
    g_free(split);
}

static void credit(struct tracked_job *job, enum energy_source source, double joules, bool estimate)
{
    double *counted = job->counted, *values = job->job.values;
    int row = JOB_ENERGY_CPU + source;
    values[row] = counted[row] = add_known(counted[row], joules);
    values[JOB_ENERGY_ESTIMATED] = counted[JOB_ENERGY_ESTIMATED] =
        estimate || counted[JOB_ENERGY_ESTIMATED] == 1;
}

static double cpu_seconds_of(const struct tracked_job *job)
{
    return known_or(job->job.values[JOB_CPU_SECONDS], job->counted[JOB_CPU_SECONDS]);
}

static double parts_of(const struct tracked_job *job)
{
    return known_or(add_known(job->counted[JOB_ENERGY_CPU], job->counted[JOB_ENERGY_GPU]), 0);
}

static struct marks *marks_of(struct split *split, const struct tracked_job *job)
{
    struct marks *marks = g_hash_table_lookup(split->marks, job);
    if (marks)
        return marks;
    marks = g_new0(struct marks, 1);
    marks->gpu_joules = known_or(job->counted[JOB_ENERGY_GPU], 0);
    marks->parts_joules = parts_of(job);
    /* A new cgroup counts from 0. CPU time that a reused one had before this run is not charged. */
    for (int s = 0; s < ENERGY_SOURCE_COUNT; s++)
        marks->cpu_seconds[s] = job->explained_cpu;
    g_hash_table_insert(split->marks, (void *)job, marks);
    return marks;
}

struct use {
    double cpu_seconds, gpu_joules;
};

/* Returns what the job has used in the window, and moves its marks to the present. */
static struct use take_use(struct split *split, enum energy_source source,
                           const struct tracked_job *job)
{
    struct marks *marks = marks_of(split, job);
    double cpu = cpu_seconds_of(job), gpu = known_or(job->counted[JOB_ENERGY_GPU], 0);
    struct use use = { fmax(cpu - marks->cpu_seconds[source], 0), 0 };
    marks->cpu_seconds[source] = cpu;
    if (source == ENERGY_NODE) {
        use.gpu_joules = gpu - marks->gpu_joules;
        marks->gpu_joules = gpu;
    }
    return use;
}

/* A node's energy includes its GPUs'. A job gets its own GPU energy, and shares the rest by CPU
 * time. */
static double claim(const struct window *window, struct use use, double joules, double busy,
                    const struct split_moment *now)
{
    double part = cpu_fraction(use.cpu_seconds, fmax(busy, now->busy - window->busy),
                               now->steady - window->pool.settled_time);
    return use.gpu_joules + part * fmax(joules - fmax(window->gpu_joules, 0), 0);
}

static void give_share(struct split *split, enum energy_source source, struct tracked_job *job,
                       double joules)
{
    if (source == ENERGY_CPU) {
        credit(job, source, joules, true);
        return;
    }
    struct marks *marks = marks_of(split, job);
    double total = crosscheck_job_total(job->counted[JOB_ENERGY_NODE],
                                        split->check.believed ? joules : UNKNOWN,
                                        marks->parts_joules, parts_of(job));
    marks->parts_joules = parts_of(job);
    job->job.values[JOB_ENERGY_NODE] = job->counted[JOB_ENERGY_NODE] = UNKNOWN;
    if (known(total))
        credit(job, source, total, true);
}

static void settle_window(struct split *split, enum energy_source source, const GPtrArray *jobs,
                          const struct split_moment *now)
{
    struct window *window = &split->windows[source];
    g_autofree struct use *uses = g_new(struct use, jobs->len);
    g_autofree double *claims = g_new(double, jobs->len);
    double busy = 0;
    for (unsigned i = 0; i < jobs->len; i++) {
        uses[i] = take_use(split, source, jobs->pdata[i]);
        busy += uses[i].cpu_seconds;
    }
    for (unsigned i = 0; i < jobs->len; i++)
        claims[i] = claim(window, uses[i], window->pool.pending, busy, now);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the analyzer does not see g_autofree
    pool_settle(&window->pool, claims, jobs->len, now->steady);
    for (unsigned i = 0; i < jobs->len; i++)
        if (known(cpu_seconds_of(jobs->pdata[i])) || claims[i] > 0)
            give_share(split, source, jobs->pdata[i], claims[i]);
    window->busy = now->busy;
    window->gpu_joules = 0;
}

void split_cpus(struct split *split, double gained, const GPtrArray *jobs,
                const struct split_moment *now)
{
    if (!known(gained))
        return;
    pool_offer(&split->windows[ENERGY_CPU].pool, gained);
    settle_window(split, ENERGY_CPU, jobs, now);
}

void split_node(struct split *split, double gained, const GPtrArray *jobs,
                const struct split_moment *now)
{
    struct pool *pool = &split->windows[ENERGY_NODE].pool;
    bool never_answered = !known(gained) && !known(pool->gained);
    if (never_answered || (!now->last && crosscheck_waits(&split->check, gained, now->steady)))
        return;
    double parts = known_or(split->windows[ENERGY_CPU].pool.gained, 0) + split->gpus_gained;
    double step = crosscheck_stretch(&split->check, gained, parts, now->steady);
    pool_offer(pool, known_or(pool->gained, 0) + known_or(step, 0));
    settle_window(split, ENERGY_NODE, jobs, now);
}

bool split_doubts_node(const struct split *split)
{
    return split->check.reads_low;
}

static char *key_of(const struct gpu *gpu)
{
    return g_strdup_printf("%s %s", gpu->card_uuid, gpu->pci);
}

static struct card *card_of(const struct split *split, const struct gpu *gpu)
{
    g_autofree char *key = key_of(gpu);
    return g_hash_table_lookup(split->cards, key);
}

/* The fraction of the time since the pool was last settled in which the job was running. */
static double presence(const struct tracked_job *job, const struct pool *pool,
                       const struct split_moment *now)
{
    double part = (now->wall - job->job.identity.start) / (now->steady - pool->settled_time);
    return known(part) ? CLAMP(part, 0, 1) : 1;
}

/* A command's last reading comes when its processes have gone, and so may the one before, if that
 * was under way. So the interval in which it left a card counts like the one before. */
static void extend_use(struct card *card, GArray *parts, struct tracked_job *job, bool last)
{
    double fraction = 0;
    for (unsigned i = 0; i < parts->len; i++)
        fraction += g_array_index(parts, struct gpu_part, i).part;
    bool has_left = parts->len == 0 && card->last_fraction > 0;
    if (has_left)
        g_array_append_vals(parts, &(struct gpu_part){ job, card->last_fraction, false }, 1);
    if (!has_left || !last)
        card->last_fraction = fraction;
}

static void settle_card(struct split *split, struct card *card, const struct gpu_reading *reading,
                        unsigned place, const GPtrArray *jobs, const struct split_moment *now)
{
    const struct gpu *gpu = reading->gpus->pdata[place];
    struct pool *pool = &card->pool;
    pool_offer(pool, gpu->values[GPU_ENERGY] - card->first_joules);
    double step = known_or(pool->gained - pool->settled_gain, 0);
    split->windows[ENERGY_NODE].gpu_joules += step;
    split->gpus_gained += step;

    g_autoptr(GArray) parts = gpu_fractions(reading, place, jobs, split->one_job);
    if (split->one_job)
        extend_use(card, parts, jobs->pdata[0], now->last);
    g_autofree double *claims = g_new(double, parts->len);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct gpu_part *part = &g_array_index(parts, struct gpu_part, i);
        claims[i] = step * part->part * presence(part->job, pool, now);
    }
    pool_settle(pool, claims, parts->len, now->steady);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct gpu_part *part = &g_array_index(parts, struct gpu_part, i);
        marks_of(split, part->job);
        credit(part->job, ENERGY_GPU, claims[i],
               !part->whole || gpu->values[GPU_ENERGY_ESTIMATED] != 0);
    }
}

void split_gpus(struct split *split, const struct gpu_reading *reading, const GPtrArray *jobs,
                const struct split_moment *now)
{
    for (unsigned i = 0; i < reading->gpus->len; i++) {
        const struct gpu *gpu = reading->gpus->pdata[i];
        if (gpu_is_instance(gpu) || !known(gpu->values[GPU_ENERGY]))
            continue;
        struct card *card = card_of(split, gpu);
        if (!card && g_hash_table_size(split->cards) < CARD_LIMIT) {
            card = g_new(struct card, 1);
            *card = (struct card){ pool_new(), gpu->values[GPU_ENERGY], 0 };
            g_hash_table_insert(split->cards, key_of(gpu), card);
        }
        if (card)
            settle_card(split, card, reading, i, jobs, now);
    }
}

static void end_on_gpus(struct split *split, struct tracked_job *job,
                        const struct split_moment *now)
{
    double advance = UNKNOWN;
    for (unsigned i = 0; i < job->job.gpus->len; i++) {
        const struct job_gpu *entry = &g_array_index(job->job.gpus, struct job_gpu, i);
        struct card *card = entry->gpu ? card_of(split, entry->gpu) : NULL;
        if (!card || entry->gpu->values[GPU_UP] != 1)
            continue;
        double joules = pool_expected(&card->pool, now->steady) * presence(job, &card->pool, now) *
                        known_or(entry->values[JOB_GPU_SHARE] * entry->gpu->fraction, 0);
        card->pool.pending -= joules;
        advance = add_known(advance, joules);
    }
    if (known(advance))
        credit(job, ENERGY_GPU, advance,
               !(advance <= MEASURED_ADVANCE * job->counted[JOB_ENERGY_GPU]));
}

static void end_in_window(struct split *split, enum energy_source source, struct tracked_job *job,
                          bool on_the_spot, const struct split_moment *now)
{
    struct window *window = &split->windows[source];
    if (!known(window->pool.settled_gain) || !known(cpu_seconds_of(job)))
        return;
    struct use use = take_use(split, source, job);
    double available = window->pool.pending;
    if (!on_the_spot)
        available += pool_expected(&window->pool, now->steady);
    double joules = fmin(claim(window, use, available, 0, now), fmax(available, 0));
    if (source == ENERGY_CPU || split->check.believed)
        window->pool.pending -= joules;
    window->busy += use.cpu_seconds;
    window->gpu_joules -= use.gpu_joules;
    give_share(split, source, job, joules);
}

void split_end(struct split *split, struct tracked_job *job, double cpus_gained,
               const struct split_moment *now)
{
    marks_of(split, job);
    end_on_gpus(split, job, now);
    pool_offer(&split->windows[ENERGY_CPU].pool, cpus_gained);
    end_in_window(split, ENERGY_CPU, job, known(cpus_gained), now);
    end_in_window(split, ENERGY_NODE, job, false, now);
    g_hash_table_remove(split->marks, job);
}

void split_totals(const struct split *split, double totals[][ENERGY_METRIC_COUNT])
{
    for (int s = 0; s < ENERGY_SOURCE_COUNT; s++) {
        set_unknown(totals[s], ENERGY_METRIC_COUNT);
        pool_add_to(&split->windows[s].pool, totals[s]);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, split->cards);
    for (void *card; g_hash_table_iter_next(&each, NULL, &card);)
        pool_add_to(&((struct card *)card)->pool, totals[ENERGY_GPU]);
}
