/* Keeps series in the SQL database. A sample is first one row of "recent", which is cheap to write.
 * Now and then a node's rows are turned into a chunk for each owner, which is small and quick to
 * read.
 *
 * A recent row is varints: the interval in milliseconds, and for each owner its key, its count of
 * readings, and each one's name and steps as in a chunk. */
#include "store/series/chunk.h"

#include <math.h>

#include "store/series/rollup_queue.h"
#include "store/series/series.h"

#define SAMPLES_IN_CHUNK 120
#define DEFAULT_INTERVAL 10
#define EXPIRE_AT_ONCE 5000

static void put_owner(GString *out, uint64_t owner, const GArray *readings)
{
    const struct reading *all = (const struct reading *)readings->data;
    unsigned count = 0;
    for (unsigned i = 0; i < readings->len; i++)
        count += series_metric(all[i].series) && all[i].value >= 0;
    wire_put_varint(out, owner);
    wire_put_varint(out, count);
    for (unsigned i = 0; i < readings->len; i++)
        if (series_metric(all[i].series) && all[i].value >= 0) {
            series_put_name(out, &all[i]);
            wire_put_varint(out, series_steps(&all[i]));
        }
}

static bool read_row(struct sql_value row, double time, owned_visit *visit, void *data)
{
    struct wire_reader in = { (const uint8_t *)row.bytes, (const uint8_t *)row.bytes + row.size };
    uint64_t interval, owner, count, steps;
    if (!wire_get_varint(&in, &interval))
        return false;
    struct series_point point = { .time = time, .interval = (double)interval / 1000 };
    while (in.at < in.end) {
        if (!wire_get_varint(&in, &owner) || !wire_get_varint(&in, &count))
            return false;
        for (; count; count--) {
            if (!series_get_name(&in, &point.reading) || !wire_get_varint(&in, &steps))
                return false;
            point.reading.value = (double)steps * series_metric(point.reading.series)->series.step;
            visit(owner, &point, data);
        }
    }
    return true;
}

/* Returns the time of the last row. */
static int64_t read_recent(store_t *store, int64_t node, int64_t since, int64_t until,
                           owned_visit *visit, void *data)
{
    g_autoptr(sql_rows) rows = sql_query(store->db,
                                         "SELECT at, data FROM recent WHERE node = $1 AND at >= $2 "
                                         "AND at <= $3 ORDER BY at LIMIT $4",
                                         sql_integer(node), sql_integer(since), sql_integer(until),
                                         sql_integer(CHUNK_SAMPLE_LIMIT));
    int64_t at = 0;
    while (sql_next(rows)) {
        at = sql_get_integer(rows, 0);
        struct sql_value row = sql_get_bytes(rows, 1);
        if (!row.size || !read_row(row, (double)at / 1000, visit, data))
            sql_fail(store->db, "a sample is damaged");
    }
    return at;
}

struct packing {
    GHashTable *chunks; /* by owner */
    uint64_t owner;
    chunk_t *chunk; /* that owner's */
};

static void pack_point(uint64_t owner, const struct series_point *point, void *data)
{
    struct packing *packing = data;
    if (!packing->chunk || packing->owner != owner) {
        packing->owner = owner;
        packing->chunk = g_hash_table_lookup(packing->chunks, &owner);
        if (!packing->chunk)
            g_hash_table_insert(packing->chunks, g_memdup(&owner, sizeof owner),
                                packing->chunk = chunk_new());
    }
    chunk_add(packing->chunk, point);
}

static void pack(store_t *store, int64_t node)
{
    g_autoptr(GHashTable) chunks =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)chunk_free);
    struct packing packing = { .chunks = chunks };
    int64_t packed = read_recent(store, node, 0, INT64_MAX, pack_point, &packing);
    GHashTableIter each;
    g_hash_table_iter_init(&each, chunks);
    for (void *owner, *chunk; g_hash_table_iter_next(&each, &owner, &chunk);) {
        int64_t first, last;
        chunk_encode(chunk, g_string_truncate(store->scratch, 0), &first, &last);
        sql_run(
            store->db,
            "INSERT INTO chunks (node, owner, first_at, last_at, data) VALUES ($1, $2, $3, $4, $5)",
            sql_integer(node), sql_integer(*(int64_t *)owner), sql_integer(first),
            sql_integer(last), sql_bytes(store->scratch));
    }
    sql_run(store->db, "DELETE FROM recent WHERE node = $1 AND at <= $2", sql_integer(node),
            sql_integer(packed));
}

static void append(store_t *store, int64_t node, const struct message *sample, double previous)
{
    double time = sample->values[MESSAGE_TIME], interval = sample->values[MESSAGE_INTERVAL];
    interval = interval > 0 ? interval : DEFAULT_INTERVAL;
    /* Offsets by the golden ratio spread the nodes' packing evenly over time. */
    double window = SAMPLES_IN_CHUNK * interval, offset = fmod((double)node * 0.618034, 1);
    if (floor(time / window + offset) != floor(previous / window + offset))
        pack(store, node);
    rollup_queue_note(store, node, sample, previous);

    GString *row = g_string_truncate(store->scratch, 0);
    wire_put_varint(row, series_milliseconds(interval * message_samples(sample)));
    put_owner(row, 0, sample->readings);
    for (unsigned i = 0; i < sample->usages->len; i++) {
        const struct job_usage *usage = sample->usages->pdata[i];
        put_owner(row, usage->key, usage->readings);
    }
    sql_run(store->db,
            "INSERT INTO recent (node, at, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            sql_integer(node), sql_integer(series_milliseconds(time)), sql_bytes(row));
}

struct selection {
    uint64_t owner;
    double since, until;
    series_visit *visit;
    void *data;
};

static void select_point(const struct series_point *point, void *data)
{
    const struct selection *selection = data;
    if (point->time >= selection->since && point->time <= selection->until)
        selection->visit(point, selection->data);
}

static void select_owned(uint64_t owner, const struct series_point *point, void *data)
{
    if (owner == ((const struct selection *)data)->owner)
        select_point(point, data);
}

static void read_series(store_t *store, struct series_source source, double since, double until,
                        series_visit *visit, void *data)
{
    struct selection selection = { source.owner, since, until, visit, data };
    int64_t first = series_milliseconds(since), last = series_milliseconds(until);
    g_autoptr(sql_rows) rows = sql_query(store->db,
                                         "SELECT data FROM chunks WHERE node = $1 AND owner = $2 "
                                         "AND last_at >= $3 AND first_at <= $4"
                                         " ORDER BY last_at",
                                         sql_integer(source.node), sql_integer(source.owner),
                                         sql_integer(first), sql_integer(last));
    while (sql_next(rows)) {
        struct sql_value chunk = sql_get_bytes(rows, 0);
        if (!chunk_decode(chunk.bytes, chunk.size, select_point, &selection))
            sql_fail(store->db, "a chunk of series is damaged");
    }
    read_recent(store, source.node, first, last, select_owned, &selection);
}

struct naming {
    uint64_t owner;
    owned_visit *visit;
    void *data;
};

static void name_owner(const struct series_point *point, void *data)
{
    const struct naming *naming = data;
    naming->visit(naming->owner, point, naming->data);
}

void series_in_sql_each(store_t *store, int64_t node, owned_visit *visit, void *data)
{
    g_autoptr(sql_rows) rows = sql_query(
        store->db, "SELECT owner, data FROM chunks WHERE node = $1 ORDER BY owner, last_at",
        sql_integer(node));
    while (sql_next(rows)) {
        struct naming naming = { sql_get_integer(rows, 0), visit, data };
        struct sql_value chunk = sql_get_bytes(rows, 1);
        if (!chunk_decode(chunk.bytes, chunk.size, name_owner, &naming))
            sql_fail(store->db, "a chunk of series is damaged");
    }
    read_recent(store, node, 0, INT64_MAX, visit, data);
}

static bool expire(store_t *store, double before)
{
    struct sql_value cut = sql_integer(series_milliseconds(before));
    sql_run(store->db,
            "DELETE FROM chunks WHERE id IN (SELECT id FROM chunks WHERE last_at < $1 LIMIT $2)",
            cut, sql_integer(EXPIRE_AT_ONCE));
    if (sql_number(store->db, "SELECT last_at FROM chunks WHERE last_at < $1 LIMIT 1", cut) >= 0)
        return true;
    sql_run(store->db,
            "DELETE FROM recent WHERE node IN (SELECT id FROM nodes UNION SELECT 0) AND at < $1",
            cut);
    return false;
}

const struct series_engine series_in_sql = { .append = append,
                                             .read = read_series,
                                             .expire = expire };
