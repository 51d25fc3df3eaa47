#include "store/series/job_sources.h"

#include "store/jobs/sessions.h"
#include "store/nodes/nodes.h"
#include "store/series/chunk.h"
#include "store/series/rollups.h"
#include "util/foreach.h"
#include "util/number.h"

/* A point has all series of one node at one time. */
#define POINTS_IN_A_SECOND 3e6
#define DEFAULT_INTERVAL 10
/* Sources that overlap by less than this ran one after the other. */
#define OVERLAP_SECONDS 2

/* A job usage, with those of its sessions that have been read so far. */
struct joined {
    int64_t node;
    const char *name; /* NULL for a self-reported run, which has no node and no series */
    struct job_usage *usage;
};

/* Frees the usage, if there is one. */
static void add_usage(store_t *store, job_sources_t *sources, struct joined joined)
{
    g_autoptr(job_usage_t) usage = joined.usage;
    if (!usage)
        return;
    sources->start = fmin(sources->start, usage->start);
    sources->end = fmax(sources->end, usage->end);
    if (!joined.name)
        return;
    GArray *list = sources->list;
    const struct stored_node *first = list->len ? NULL : nodes_by_id(store, joined.node);
    if (first)
        sources->interval = first->state->values[MESSAGE_INTERVAL];
    sources->running |= !(usage->flags & JOB_USAGE_CLOSED);
    sources->nodes +=
        !list->len || g_array_index(list, struct job_source, list->len - 1).node != joined.node;
    struct job_source source = { .node = joined.node,
                                 .owner = usage->key,
                                 .name = joined.name,
                                 .first_seen = usage->first_seen,
                                 .end = usage->end,
                                 .ended = usage->flags & JOB_USAGE_ENDED };
    g_array_append_val(list, source);
}

static int by_node_lane_and_time(const void *a, const void *b)
{
    const struct job_source *one = a, *other = b;
    if (one->node != other->node)
        return one->node < other->node ? -1 : 1;
    if (one->lane != other->lane)
        return one->lane < other->lane ? -1 : 1;
    return (one->first_seen > other->first_seen) - (one->first_seen < other->first_seen);
}

/* Puts each source into the first lane of its node that is free by then. */
static void choose_lanes(job_sources_t *sources)
{
    g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(double));
    int64_t node = 0;
    g_array_sort(sources->list, by_node_lane_and_time);
    ELEMENTS_FOREACH (struct job_source, source, sources->list) {
        if (source->node != node)
            g_array_set_size(ends, 0);
        node = source->node;
        while (source->lane < ends->len &&
               g_array_index(ends, double, source->lane) > source->first_seen + OVERLAP_SECONDS)
            source->lane++;
        g_array_set_size(ends, MAX(ends->len, source->lane + 1));
        g_array_index(ends, double, source->lane) = source->end;
        sources->has_siblings |= source->lane > 0;
    }
    g_array_sort(sources->list, by_node_lane_and_time);
}

job_sources_t job_sources_load(store_t *store, int64_t job)
{
    job_sources_t sources = { .list = g_array_new(FALSE, FALSE, sizeof(struct job_source)),
                              .names = g_string_chunk_new(256),
                              .start = UNKNOWN,
                              .end = UNKNOWN,
                              .interval = UNKNOWN };
    g_autoptr(sql_rows) rows =
        sql_query(store->db,
                  "SELECT node, (SELECT name FROM nodes WHERE nodes.id = node), data FROM parts"
                  " WHERE job = $1 ORDER BY node, part_key, id",
                  sql_integer(job));
    struct joined last = { 0 };
    while (sql_next(rows)) {
        int64_t node = sql_get_integer(rows, 0);
        g_autoptr(job_usage_t) session = session_decode(store, node, sql_get_bytes(rows, 2));
        if (last.usage && last.node == node && last.usage->key == session->key) {
            job_usage_join(last.usage, session, ACROSS_RESTARTS);
            continue;
        }
        add_usage(store, &sources, last);
        const char *name = sql_get_text(rows, 1);
        last = (struct joined){ node, name ? g_string_chunk_insert(sources.names, name) : NULL,
                                g_steal_pointer(&session) };
    }
    add_usage(store, &sources, last);
    if (sources.list->len > sources.nodes)
        choose_lanes(&sources);
    return sources;
}

void job_sources_clear(job_sources_t *sources)
{
    g_array_unref(sources->list);
    g_string_chunk_free(sources->names);
}

static uint64_t mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

uint32_t job_sources_digest(const job_sources_t *sources, double until)
{
    uint64_t hash = 0;
    ELEMENTS_FOREACH (const struct job_source, source, sources->list)
        if (source->first_seen < until)
            hash += mix(mix(mix(1, (uint64_t)source->node), source->owner),
                        (uint64_t)series_milliseconds(fmin(source->end, until)));
    return (uint32_t)hash;
}

static bool engine_sums(const store_t *store, const job_sources_t *sources)
{
    return store->series->read_sums && sources->nodes >= MANY_NODES && !sources->has_siblings;
}

bool job_sources_are_slow(const store_t *store, const job_sources_t *sources, double seconds,
                          double step)
{
    double interval = sources->interval > 0 ? sources->interval : DEFAULT_INTERVAL;
    double resolution = engine_sums(store, sources) ? interval : rollup_resolution(step, interval);
    return sources->list->len * seconds / resolution > POINTS_IN_A_SECOND;
}

static void read_lane(store_t *store, const job_sources_t *sources, unsigned *next, double since,
                      double until, downsampler_t *downsampler)
{
    const struct job_source *all = (const struct job_source *)sources->list->data;
    const struct job_source *first = &all[*next];
    for (; *next < sources->list->len; ++*next) {
        const struct job_source *source = &all[*next];
        if (source->node != first->node || source->lane != first->lane)
            return;
        if (downsampler)
            rollups_read(store, (struct series_source){ source->node, source->owner, 0 }, since,
                         until, source->end, downsampler);
    }
}

void job_sources_read_node(store_t *store, const job_sources_t *sources, unsigned *next,
                           double since, double until, downsampler_t *downsampler)
{
    const struct job_source *all = (const struct job_source *)sources->list->data;
    read_lane(store, sources, next, since, until, downsampler);
    while (*next < sources->list->len && all[*next].lane > 0) {
        g_autoptr(downsampler_t) lane =
            downsampler ? downsampler_new(*downsampler_grid(downsampler)) : NULL;
        read_lane(store, sources, next, since, until, lane);
        if (lane)
            downsampler_add_sibling(downsampler, lane);
    }
}

static void add_sum(const struct series_point *sum, double count, void *downsampler)
{
    downsampler_add_sum(downsampler, sum, count);
}

void job_sources_sum(store_t *store, const job_sources_t *sources, double since, double until,
                     downsampler_t *downsampler)
{
    if (engine_sums(store, sources)) {
        store->series->read_sums(store, sources->list, since, until,
                                 downsampler_grid(downsampler)->step, add_sum, downsampler);
        return;
    }
    for (unsigned next = 0; next < sources->list->len && !store->db->error;) {
        job_sources_read_node(store, sources, &next, since, until, downsampler);
        downsampler_end_node(downsampler, NULL);
    }
}
