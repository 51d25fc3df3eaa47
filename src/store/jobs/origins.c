#include "store/jobs/origins.h"

#include "format/wire/layouts.h"
#include "store/jobs/jobs.h"
#include "store/jobs/run_list.h"

/* How many origins to keep beyond those of running jobs, for cgroups that may get another run. */
#define SPARE_ORIGINS 32

#define ORIGIN(array, i) (&g_array_index(array, struct message_origin, i))

/* Moves a cgroup's origin out of the list. */
static bool take_out(GArray *origins, uint64_t cgroup, struct message_origin *origin)
{
    for (unsigned i = 0; i < origins->len; i++)
        if (ORIGIN(origins, i)->cgroup == cgroup) {
            *origin = *ORIGIN(origins, i);
            g_array_remove_index(origins, i);
            return true;
        }
    return false;
}

static void count_from(struct job_usage *usage, const struct message_origin *origin, double time)
{
    double *values = usage->values;
    usage->key = origin->key;
    usage->flags |= JOB_USAGE_RESUMED;
    for (int v = 0; v < JOB_USAGE_VALUE_COUNT; v++)
        if (job_metrics[v].kind == METRIC_COUNTER && known(values[v] - origin->values[v]))
            values[v] = fmax(values[v] - origin->values[v], 0);
    /* The oldest process may be left over from the previous run, so limit the age that it
     * implies. */
    double room = fmax(time - values[JOB_USAGE_WATCHED] - origin->earliest, 0.001);
    if (known(origin->earliest) && values[JOB_USAGE_BEFORE] > room)
        values[JOB_USAGE_BEFORE] = room;
    if (values[JOB_MEMORY_CHARGED_PEAK] <= origin->values[JOB_MEMORY_CHARGED_PEAK])
        values[JOB_MEMORY_CHARGED_PEAK] = UNKNOWN;
}

/* A copy of the job usage's latest other session, or NULL. running is the node's running job usage
 * with the same key, or NULL. */
static struct job_usage *earlier_session(store_t *store, int64_t node,
                                         const struct job_usage *usage,
                                         const struct job_usage *running)
{
    if (running && running->session != usage->session)
        return job_usage_copy(running);
    g_autoptr(sql_rows) rows =
        sql_query(store->db,
                  "SELECT data FROM parts WHERE node = $1 AND part_key = $2 AND watch <> $3"
                  " ORDER BY id DESC LIMIT 1",
                  sql_integer(node), sql_integer(usage->key), sql_integer(usage->session));
    if (!sql_next(rows))
        return NULL;
    struct job_usage *earlier = job_usage_new();
    store_decode(store, sql_get_bytes(rows, 0), &job_usage_layout, earlier);
    return earlier;
}

/* The age of the job's oldest process. */
static double age_of(const struct job_usage *usage)
{
    return usage->values[JOB_USAGE_BEFORE] + usage->values[JOB_USAGE_WATCHED];
}

static bool is_later_run(const struct job_usage *usage, const struct job_usage *earlier,
                         double time)
{
    if (known(usage->identity.restarts + earlier->identity.restarts))
        return usage->identity.restarts > earlier->identity.restarts;
    /* If the earlier session had a restart count, this one's is still to come, so do not guess by
     * age. */
    return earlier->flags & JOB_USAGE_ENDED ||
           (!known(earlier->identity.restarts) &&
            time - age_of(usage) > earlier->end + ROUNDING_SECONDS);
}

/* No agent saw where one run stopped and the next began. The later run gets what was counted since
 * the earlier was last seen, up to what its CPUs could have done in its lifetime. */
static struct message_origin origin_between(const struct job_usage *earlier,
                                            const struct job_usage *usage)
{
    struct message_origin origin = { .key = (usage->key ^ usage->session) | 1,
                                     .earliest = earlier->end };
    const double *values = usage->values;
    double gained = values[JOB_CPU_SECONDS] - known_or(earlier->values[JOB_CPU_SECONDS], 0);
    double possible = values[JOB_CPUS] * age_of(usage);
    double excess = gained > possible ? 1 - possible / gained : 0;
    set_unknown(origin.values, JOB_USAGE_VALUE_COUNT);
    for (int v = 0; v < JOB_USAGE_VALUE_COUNT; v++) {
        double before = known_or(earlier->values[v], 0);
        if (job_metrics[v].kind == METRIC_COUNTER)
            origin.values[v] = before + excess * fmax(values[v] - before, 0);
    }
    origin.values[JOB_MEMORY_CHARGED_PEAK] = values[JOB_MEMORY_CHARGED_PEAK];
    return origin;
}

/* Removes a session that was stored with the earlier run before its job was identified. */
static void withdraw(store_t *store, struct stored_node *node, struct job_usage *running)
{
    struct sql_value id = sql_integer(node->id), key = sql_integer(running->key),
                     session = sql_integer(running->session);
    g_ptr_array_remove(node->state->usages, running);
    sql_lock(store->db, JOBS_LOCK);
    double job = sql_number(
        store->db, "SELECT job FROM parts WHERE node = $1 AND part_key = $2 AND watch = $3", id,
        key, session);
    if (!known(job))
        return;
    sql_run(store->db, "DELETE FROM parts WHERE node = $1 AND part_key = $2 AND watch = $3", id,
            key, session);
    jobs_recompute(store, (int64_t)job);
}

/* Whether a running session now has a restart count or an age that it lacked before. */
static bool is_newly_described(const struct job_usage *usage, const struct job_usage *running)
{
    return known(usage->identity.restarts) != known(running->identity.restarts) ||
           known(usage->values[JOB_USAGE_BEFORE]) != known(running->values[JOB_USAGE_BEFORE]);
}

/* Advances the origin if the job usage turns out to be a later run than the one whose key it
 * has. */
static bool find_later_run(store_t *store, struct stored_node *node, GHashTable *by_key,
                           struct job_usage *usage, double time, struct message_origin *origin)
{
    struct job_usage *running = g_hash_table_lookup(by_key, &usage->key);
    bool goes_on = running && running->session == usage->session;
    if (goes_on && !is_newly_described(usage, running))
        return false;
    g_autoptr(job_usage_t) earlier = earlier_session(store, node->id, usage, running);
    if (!earlier || !is_later_run(usage, earlier, time))
        return false;
    if (goes_on) {
        g_hash_table_remove(by_key, &usage->key);
        withdraw(store, node, running);
    }
    const struct message_origin step = origin_between(earlier, usage);
    count_from(usage, &step, time);
    origin->earliest = step.earliest;
    origin->key = step.key;
    for (int v = 0; v < JOB_USAGE_VALUE_COUNT; v++)
        origin->values[v] = job_metrics[v].kind == METRIC_COUNTER
                                ? add_known(origin->values[v], step.values[v])
                                : fmax(origin->values[v], step.values[v]);
    return true;
}

static GHashTable *index_by_key(const GPtrArray *usages)
{
    GHashTable *by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < usages->len; i++)
        g_hash_table_replace(by_key, &((struct job_usage *)usages->pdata[i])->key,
                             usages->pdata[i]);
    return by_key;
}

void origins_apply(store_t *store, struct stored_node *node, struct message *message, double time)
{
    GArray *kept = node->state->origins; /* the most recently used comes last */
    g_autoptr(GHashTable) by_key = NULL;
    for (unsigned i = 0; i < message->usages->len; i++) {
        struct job_usage *usage = message->usages->pdata[i];
        if (usage->values[JOB_USAGE_BEFORE] == 0)
            continue;
        by_key = by_key ?: index_by_key(node->state->usages);
        struct message_origin origin = { .cgroup = usage->key };
        set_unknown(origin.values, JOB_USAGE_VALUE_COUNT);
        bool has_origin = take_out(kept, usage->key, &origin);
        if (has_origin)
            count_from(usage, &origin, time);
        if (find_later_run(store, node, by_key, usage, time, &origin) || has_origin)
            g_array_append_val(kept, origin);
    }
    /* Take the message's origins last, since the previous run may end in this same message. */
    for (unsigned i = 0; i < message->origins->len; i++) {
        take_out(kept, ORIGIN(message->origins, i)->cgroup, &(struct message_origin){ 0 });
        g_array_append_vals(kept, ORIGIN(message->origins, i), 1);
    }
    unsigned most = MIN(MAX(node->state->usages->len, message->usages->len) + SPARE_ORIGINS,
                        MESSAGE_ORIGIN_LIMIT);
    if (kept->len > most)
        g_array_remove_range(kept, 0, kept->len - most);
}
