/* Which run a scheduler's verdict belongs to. */
#include "store/runs.h"

#include <string.h>

#include "net/layouts.h"
#include "scheduler/hosts.h"
#include "store/jobs.h"
#include "store/run_list.h"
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

static bool is_same_run(store_t *store, const struct run *run, const struct verdict *said)
{
    const double *was = run->verdict->values, *is = said->values;
    if (fabs(was[VERDICT_START] - is[VERDICT_START]) < ROUNDING_SECONDS)
        return true;
    /* Slurm moves the start of a job whose nodes had to boot first. */
    return strcmp(said->manager, "slurm") == 0 && !known(was[VERDICT_END]) &&
           is[VERDICT_START] > was[VERDICT_START] &&
           (run->seen ? !was_seen_before(store, run, is[VERDICT_START])
                      : is[VERDICT_START] < was[VERDICT_ASKED] + SKEW_SECONDS);
}

/* bjobs and squeue show only a job's last run, so an earlier one may never get its end. Until the
 * later one was heard of, it seemed to go on, and took that one's parts. */
static void supersede(store_t *store, struct run *run, int64_t later, double later_start)
{
    g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GPtrArray) parts = jobs_load_parts(store, run->id, nodes);
    bool changed = false;
    for (unsigned i = 0; i < parts->len; i++) {
        const struct part *part = parts->pdata[i];
        if (!part_is_of_later(part, run->start, later_start))
            continue;
        sql_run(store->db, "UPDATE parts SET job = $1 WHERE node = $2 AND part_key = $3",
                sql_integer(later), sql_integer(g_array_index(nodes, int64_t, i)),
                sql_integer(part->key));
        changed = true;
    }
    struct verdict *verdict = run->verdict;
    if (!known(verdict->values[VERDICT_END])) {
        g_clear_pointer(&verdict->state, g_free);
        verdict->values[VERDICT_ASKED] = fmin(verdict->values[VERDICT_ASKED], later_start);
        run_save_verdict(store, run->id, verdict);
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

bool runs_store_verdict(store_t *store, struct verdict *verdict)
{
    double start = verdict->values[VERDICT_START];
    double end = known_or(verdict->values[VERDICT_END], INFINITY);
    if (!verdict->is.id || !verdict->manager || !(start > 0) ||
        start > store->now + BETWEEN_STEPS_SECONDS ||
        verdict->values[VERDICT_END] > store->now + WORST_CLOCK_SECONDS)
        return false;
    if (known(end))
        verdict->values[VERDICT_ASKED] = UNKNOWN;
    sql_lock(store->db, JOBS_LOCK);
    g_autoptr(GArray) runs = runs_of(store, verdict->manager, verdict->is.id);
    struct run *chosen = NULL, *nearest = NULL, *before = NULL;
    double nearest_gap = SKEW_SECONDS;
    bool merged = false, seen = false;
    RUNS_FOREACH (runs, run) {
        if (!same_place(store, run, verdict))
            continue;
        double middle = (run->start + run->end) / 2, gap = fmax(run->start - end, start - run->end);
        if (run->verdict ? is_same_run(store, run, verdict)
                         : middle >= start && middle <= end + ROUNDING_SECONDS) {
            merged |= chosen != NULL;
            seen |= run->seen;
            chosen = run_merge(store, chosen, run);
        } else if (!run->verdict && gap < nearest_gap &&
                   (gap < 0 || !restarts_differ(run->restarts, verdict->is.restarts))) {
            nearest_gap = gap;
            nearest = run;
        } else if (run->verdict && run->start < start && (!before || run->start > before->start)) {
            before = run;
        }
    }
    bool is_new = !chosen || !chosen->verdict;
    /* Older Slurm can tell the exit code only for some minutes after the end. */
    if (!is_new && !known(verdict->values[VERDICT_EXIT_CODE]) &&
        chosen->verdict->values[VERDICT_END] == end)
        verdict->values[VERDICT_EXIT_CODE] = chosen->verdict->values[VERDICT_EXIT_CODE];
    if (nearest && !seen)
        chosen = run_merge(store, chosen, nearest);
    else if (!merged && chosen && chosen->verdict && says_the_same(store, chosen->verdict, verdict))
        return false;
    int64_t job = chosen ? chosen->id : run_add(store, runs, verdict->manager, &verdict->is, start);
    run_save_verdict(store, job, verdict);
    if (before && is_new)
        supersede(store, before, job, start);
    jobs_settle(store, job);
    return true;
}
