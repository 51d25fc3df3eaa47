#include "store/jobs/origins.h"

#include "format/wire/layouts.h"
#include "store/jobs/jobs.h"
#include "store/jobs/run_list.h"

/* Origins that are kept beyond those of running parts, for cgroups that may get yet another run. */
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

static void count_from(struct part *part, const struct message_origin *origin, double time)
{
    double *values = part->values;
    part->key = origin->key;
    part->flags |= PART_RESUMED;
    for (int v = 0; v < PART_VALUE_COUNT; v++)
        if (part_fields[v].joining == JOIN_COUNTER && known(values[v] - origin->values[v]))
            values[v] = fmax(values[v] - origin->values[v], 0);
    /* Its oldest process may be one that the run before has left. */
    double room = fmax(time - values[PART_WATCHED] - origin->earliest, 0.001);
    if (known(origin->earliest) && values[PART_BEFORE] > room)
        values[PART_BEFORE] = room;
    if (values[PART_MEMORY_CHARGED_PEAK] <= origin->values[PART_MEMORY_CHARGED_PEAK])
        values[PART_MEMORY_CHARGED_PEAK] = UNKNOWN;
}

/* The latest other watch of the part as a new one, or NULL. running has its key, or is NULL. */
static struct part *earlier_watch(store_t *store, int64_t node, const struct part *part,
                                  const struct part *running)
{
    if (running && running->watch != part->watch)
        return part_copy(running);
    g_autoptr(sql_rows) rows =
        sql_query(store->db,
                  "SELECT data FROM parts WHERE node = $1 AND part_key = $2 AND watch <> $3"
                  " ORDER BY id DESC LIMIT 1",
                  sql_integer(node), sql_integer(part->key), sql_integer(part->watch));
    if (!sql_next(rows))
        return NULL;
    struct part *earlier = part_new();
    store_decode(store, sql_get_bytes(rows, 0), &part_layout, earlier);
    return earlier;
}

/* Of its oldest process. */
static double age_of(const struct part *part)
{
    return part->values[PART_BEFORE] + part->values[PART_WATCHED];
}

static bool is_later_run(const struct part *part, const struct part *earlier, double time)
{
    if (known(part->is.restarts + earlier->is.restarts))
        return part->is.restarts > earlier->is.restarts;
    /* Where the scheduler counts restarts, the part's description is still to come. */
    return earlier->flags & PART_ENDED ||
           (!known(earlier->is.restarts) && time - age_of(part) > earlier->end + ROUNDING_SECONDS);
}

/* Nobody saw where one run stopped and the other began. The later gets what was counted since the
 * earlier was last seen, as far as its CPUs can have done that in its time. */
static struct message_origin origin_between(const struct part *earlier, const struct part *part)
{
    struct message_origin origin = { .key = (part->key ^ part->watch) | 1,
                                     .earliest = earlier->end };
    const double *values = part->values;
    double gained = values[PART_CPU_SECONDS] - known_or(earlier->values[PART_CPU_SECONDS], 0);
    double possible = values[PART_CPUS] * age_of(part);
    double excess = gained > possible ? 1 - possible / gained : 0;
    set_unknown(origin.values, PART_VALUE_COUNT);
    for (int v = 0; v < PART_VALUE_COUNT; v++) {
        double before = known_or(earlier->values[v], 0);
        if (part_fields[v].joining == JOIN_COUNTER)
            origin.values[v] = before + excess * fmax(values[v] - before, 0);
    }
    origin.values[PART_MEMORY_CHARGED_PEAK] = values[PART_MEMORY_CHARGED_PEAK];
    return origin;
}

/* For a watch that was stored with the earlier run before its description came. */
static void withdraw(store_t *store, struct stored_node *node, struct part *running)
{
    struct sql_value id = sql_integer(node->id), key = sql_integer(running->key),
                     watch = sql_integer(running->watch);
    g_ptr_array_remove(node->state->parts, running);
    sql_lock(store->db, JOBS_LOCK);
    double job = sql_number(
        store->db, "SELECT job FROM parts WHERE node = $1 AND part_key = $2 AND watch = $3", id,
        key, watch);
    if (!known(job))
        return;
    sql_run(store->db, "DELETE FROM parts WHERE node = $1 AND part_key = $2 AND watch = $3", id,
            key, watch);
    jobs_settle(store, (int64_t)job);
}

/* Whether a watch that is running tells something that it did not before. */
static bool is_newly_described(const struct part *part, const struct part *running)
{
    return known(part->is.restarts) != known(running->is.restarts) ||
           known(part->values[PART_BEFORE]) != known(running->values[PART_BEFORE]);
}

/* Moves the origin on, if the part turns out to be a later run than the one that it has the key of.
 */
static bool find_later_run(store_t *store, struct stored_node *node, GHashTable *by_key,
                           struct part *part, double time, struct message_origin *origin)
{
    struct part *running = g_hash_table_lookup(by_key, &part->key);
    bool goes_on = running && running->watch == part->watch;
    if (goes_on && !is_newly_described(part, running))
        return false;
    g_autoptr(part_t) earlier = earlier_watch(store, node->id, part, running);
    if (!earlier || !is_later_run(part, earlier, time))
        return false;
    if (goes_on) {
        g_hash_table_remove(by_key, &part->key);
        withdraw(store, node, running);
    }
    const struct message_origin step = origin_between(earlier, part);
    count_from(part, &step, time);
    origin->earliest = step.earliest;
    origin->key = step.key;
    for (int v = 0; v < PART_VALUE_COUNT; v++)
        origin->values[v] = part_fields[v].joining == JOIN_COUNTER
                                ? add_known(origin->values[v], step.values[v])
                                : fmax(origin->values[v], step.values[v]);
    return true;
}

static GHashTable *index_by_key(const GPtrArray *parts)
{
    GHashTable *by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < parts->len; i++)
        g_hash_table_replace(by_key, &((struct part *)parts->pdata[i])->key, parts->pdata[i]);
    return by_key;
}

void origins_apply(store_t *store, struct stored_node *node, struct message *message, double time)
{
    GArray *kept = node->state->origins; /* the one that was last of use comes last */
    g_autoptr(GHashTable) by_key = NULL;
    for (unsigned i = 0; i < message->parts->len; i++) {
        struct part *part = message->parts->pdata[i];
        if (part->values[PART_BEFORE] == 0)
            continue;
        by_key = by_key ?: index_by_key(node->state->parts);
        struct message_origin origin = { .cgroup = part->key };
        set_unknown(origin.values, PART_VALUE_COUNT);
        bool has_origin = take_out(kept, part->key, &origin);
        if (has_origin)
            count_from(part, &origin, time);
        if (find_later_run(store, node, by_key, part, time, &origin) || has_origin)
            g_array_append_val(kept, origin);
    }
    /* Only now, since the run before may end in this same message. */
    for (unsigned i = 0; i < message->origins->len; i++) {
        take_out(kept, ORIGIN(message->origins, i)->cgroup, &(struct message_origin){ 0 });
        g_array_append_vals(kept, ORIGIN(message->origins, i), 1);
    }
    unsigned most = MIN(MAX(node->state->parts->len, message->parts->len) + SPARE_ORIGINS,
                        MESSAGE_ORIGIN_LIMIT);
    if (kept->len > most)
        g_array_remove_range(kept, 0, kept->len - most);
}
