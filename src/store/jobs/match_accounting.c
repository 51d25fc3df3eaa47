/* Which run a scheduler's verdict belongs to. */
#include "store/jobs/runs.h"

#include <string.h>

#include "format/wire/layouts.h"
#include "scheduler/hosts.h"
#include "store/jobs/jobs.h"
#include "store/jobs/run_list.h"
#include "util/number.h"

/* An end that is further ahead is garbled, and would be booked day by day. */
#define WORST_CLOCK_SECONDS 86400

static bool was_seen_before(store_t *store, const struct run *run, double later_start)
{
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, NULL);
    for (unsigned i = 0; i < parts->len; i++)
        if (!part_is_of_later(parts->pdata[i], run->start, later_start))
            return true;
    return false;
}

/* Slurm moves the start of a job whose nodes had to boot first. */
static bool start_was_moved(store_t *store, const struct run *run, const struct verdict *said)
{
    const double *was = run->verdict->values, *is = said->values;
    return strcmp(said->manager, "slurm") == 0 && !known(was[VERDICT_END]) &&
           is[VERDICT_START] > was[VERDICT_START] &&
           !(fabs(is[VERDICT_SUBMITTED] - was[VERDICT_SUBMITTED]) > 0) &&
           (run->seen ? !was_seen_before(store, run, is[VERDICT_START])
                      : is[VERDICT_START] < was[VERDICT_ASKED] + SKEW_SECONDS);
}

/* Hands those parts of a run to another of the same id that are of its time. */
static bool hand_over_parts(store_t *store, const struct run *run, int64_t other,
                            const struct verdict *others)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, nodes);
    double start = others->values[VERDICT_START];
    bool any = false;
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        if (start > run->start ? !part_is_of_later(part, run->start, start)
                               : part_is_of_later(part, start, run->start) ||
                                     part->end > run->start + ROUNDING_SECONDS)
            continue;
        sql_run(store->db, "UPDATE parts SET job = $1 WHERE node = $2 AND part_key = $3",
                sql_integer(other), sql_integer(g_array_index(nodes, int64_t, i)),
                sql_integer(part->key));
        any = true;
    }
    return any;
}

/* bjobs and squeue show only a job's last run, so an earlier one may never get its end. Until the
 * later one was heard of, it seemed to go on, and took that one's parts. */
static void supersede(store_t *store, struct run *run, int64_t later, const struct verdict *laters)
{
    bool changed = hand_over_parts(store, run, later, laters);
    double *values = run->verdict->values, start = laters->values[VERDICT_START];
    if (!known(values[VERDICT_END])) {
        g_clear_pointer(&run->verdict->state, g_free);
        values[VERDICT_ASKED] = fmin(values[VERDICT_ASKED], start);
        if (values[VERDICT_ALIVE] > start)
            values[VERDICT_ALIVE] = start;
        run_save_verdict(store, run->id, run->verdict);
        changed = true;
    }
    if (changed)
        jobs_settle(store, run->id);
}

/* Sites do name a cluster in two ways, and a job must not count twice for that. */
static bool same_place(store_t *store, const struct run *run, const struct verdict *verdict)
{
    if (run_is_in_cluster(run, verdict->is.cluster))
        return true;
    g_autoptr(GPtrArray) hosts = verdict->hosts ? hosts_expand(verdict->hosts) : NULL;
    return hosts && hosts->len &&
           sql_number(store->db, "SELECT count(*) FROM job_nodes WHERE name = $1 AND job = $2",
                      sql_text(hosts->pdata[0]), sql_integer(run->id)) > 0;
}

static bool says_the_same(store_t *store, const struct verdict *a, const struct verdict *b)
{
    g_autoptr(GString) first = g_string_new(NULL);
    wire_encode(first, &verdict_layout, a);
    store_encode(store, &verdict_layout, b);
    return g_string_equal(first, store->scratch);
}

/* The run that has an earlier verdict on the same run, or NULL. */
static struct run *find_same(store_t *store, GArray *runs, const struct verdict *verdict)
{
    struct run *moved = NULL;
    RUNS_FOREACH (runs, run) {
        if (!run->verdict || !same_place(store, run, verdict))
            continue;
        if (fabs(run->verdict->values[VERDICT_START] - verdict->values[VERDICT_START]) <
            ROUNDING_SECONDS)
            return run;
        if (start_was_moved(store, run, verdict))
            moved = run;
    }
    return moved;
}

struct place {
    struct run *run; /* or NULL */
    bool merged;
    struct run *before, *after; /* the nearest that have other verdicts, or NULL */
};

static void note_neighbour(struct place *place, struct run *run, double start)
{
    if (run->start < start && (!place->before || run->start > place->before->start))
        place->before = run;
    if (run->start > start && (!place->after || run->start < place->after->start))
        place->after = run;
}

/* Merges the runs that the verdict is about. */
static struct place find_place(store_t *store, GArray *runs, const struct run *same,
                               const struct verdict *verdict)
{
    double start = verdict->values[VERDICT_START];
    double end = known_or(verdict->values[VERDICT_END], INFINITY), nearest_gap = SKEW_SECONDS;
    /* With no end, it would take in every later run. */
    double restarts = same && !known(end) ? same->restarts : UNKNOWN;
    struct place place = { 0 };
    struct run *nearest = NULL;
    bool seen = false;
    RUNS_FOREACH (runs, run) {
        if (!same_place(store, run, verdict) ||
            (!run->verdict && restarts_differ(run->restarts, restarts)))
            continue;
        double middle = (run->start + run->end) / 2, gap = fmax(run->start - end, start - run->end);
        if (run->verdict ? run == same : middle >= start && middle <= end + ROUNDING_SECONDS) {
            place.merged |= place.run != NULL;
            seen |= run->seen;
            place.run = run_merge(store, place.run, run);
        } else if (run->verdict) {
            note_neighbour(&place, run, start);
        } else if (gap < nearest_gap &&
                   (gap < 0 || !restarts_differ(run->restarts, verdict->is.restarts))) {
            nearest_gap = gap;
            nearest = run;
        }
    }
    if (nearest && !seen) {
        place.merged = true;
        place.run = run_merge(store, place.run, nearest);
    }
    return place;
}

/* When a node that the job has given up since the earlier verdict saw it go; or unknown. */
static double time_of_resize(store_t *store, const struct run *run, const struct verdict *verdict)
{
    const struct verdict *earlier = run->verdict;
    double time = UNKNOWN;
    if (!verdict->last_size_only || !verdict->hosts || verdict_is_final(earlier) ||
        !(verdict->is.nodes < earlier->is.nodes))
        return time;
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, NULL);
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        if (part->flags & PART_ENDED && !(part->flags & PART_STEPS_ONLY) && part->node &&
            part->end > earlier->values[VERDICT_ASKED] &&
            !hosts_contain(verdict->hosts, part->node))
            time = fmax(time, part->end);
    }
    return time;
}

/* Runs are heard of in any order, and are counted in the order of their starts. */
static void number_runs(store_t *store, const struct verdict *verdict)
{
    g_autoptr(GArray) runs = runs_of(store, verdict->manager, verdict->is.id);
    RUNS_FOREACH (runs, run) {
        unsigned number = 1;
        for (unsigned i = 0; i < runs->len; i++) {
            const struct run *other = &g_array_index(runs, struct run, i);
            number += run_is_in_cluster(other, *run->cluster ? run->cluster : NULL) &&
                      (other->start < run->start || (other->start == run->start && other < run));
        }
        if (number != run->number)
            sql_run(store->db, "UPDATE jobs SET run = $2 WHERE id = $1", sql_integer(run->id),
                    sql_integer(number));
    }
}

static bool is_garbled(const store_t *store, const struct verdict *verdict)
{
    double start = verdict->values[VERDICT_START];
    return !verdict->is.id || !verdict->manager || !(start > 0) ||
           start > store->now + BETWEEN_STEPS_SECONDS ||
           verdict->values[VERDICT_END] > store->now + WORST_CLOCK_SECONDS;
}

int64_t runs_place_verdict(store_t *store, struct verdict *verdict, bool *news)
{
    double *values = verdict->values;
    *news = false;
    if (is_garbled(store, verdict))
        return 0;
    sql_lock(store->db, JOBS_LOCK);
    g_autoptr(GArray) runs = runs_of(store, verdict->manager, verdict->is.id);
    const struct run *same = find_same(store, runs, verdict);
    /* An answer can be overtaken by another, and a database can keep a piece of a run open. */
    if (same && !verdict_is_final(verdict) && verdict_is_final(same->verdict) &&
        !(values[VERDICT_ALIVE] > same->verdict->values[VERDICT_END] + SKEW_SECONDS))
        return same->id;
    if (same)
        verdict_inherit(verdict, same->verdict, time_of_resize(store, same, verdict));
    struct place place = find_place(store, runs, same, verdict);
    if (verdict_is_final(verdict))
        values[VERDICT_ASKED] = values[VERDICT_SUBMITTED] = values[VERDICT_ALIVE] =
            values[VERDICT_GONE] = UNKNOWN;
    if (same && !place.merged && says_the_same(store, same->verdict, verdict))
        return same->id;

    *news = true;
    int64_t job = place.run
                      ? place.run->id
                      : run_add(store, runs, verdict->manager, &verdict->is, values[VERDICT_START]);
    run_save_verdict(store, job, verdict);
    if (!same && place.before)
        supersede(store, place.before, job, verdict);
    if (!same && place.after && hand_over_parts(store, place.after, job, verdict))
        jobs_settle(store, place.after->id);
    jobs_settle(store, job);
    if ((!same || place.merged) && runs->len + !place.run > 1)
        number_runs(store, verdict);
    return job;
}

bool runs_store_verdict(store_t *store, struct verdict *verdict)
{
    bool news;
    runs_place_verdict(store, verdict, &news);
    return news;
}
