/* Keeps series in a time-series server. They are sent before the transaction commits, so a batch
 * that is retried may reach the server twice, with the same times and values. */
#include "store/series/series.h"

#include <string.h>

#include "store/series/chunk.h"
#include "store/series/rollup_queue.h"
#include "store/series/tsdb.h"
#include "store/series/tsdb_read.h"
#include "util/number.h"

#define REPEAT_LIMIT 256
#define MILLISECOND 0.001
/* VictoriaMetrics shows new samples after a few seconds, and new series a little later. */
#define DELAY_SECONDS 30

static void end_group(store_t *store)
{
    if (!store->db->error)
        tsdb_end_group(store->tsdb, &store->db->error);
}

static struct tsdb_owner owner_of(const char *node, const struct job_usage *usage)
{
    return usage ? (struct tsdb_owner){ node, usage->key, usage->scheduler, usage->identity.id }
                 : (struct tsdb_owner){ .node = node };
}

static void add_all(store_t *store, struct tsdb_owner owner, const GArray *readings, double time)
{
    const struct reading *all = (const struct reading *)readings->data;
    for (unsigned i = 0; i < readings->len; i++)
        if (known(all[i].value))
            tsdb_add(store->tsdb, &owner, &all[i], time);
}

/* Queues the sample's readings, dated `back` seconds before the sample. */
static void add_sample(store_t *store, const struct message *sample, double back)
{
    double time = sample->values[MESSAGE_TIME] - back;
    add_all(store, owner_of(sample->node, NULL), sample->readings, time);
    for (unsigned i = 0; i < sample->usages->len; i++) {
        const struct job_usage *usage = sample->usages->pdata[i];
        if (!(usage->flags & JOB_USAGE_ENDED) &&
            (back == 0 || back < usage->values[JOB_USAGE_WATCHED]))
            add_all(store, owner_of(sample->node, usage), usage->readings, time);
    }
    end_group(store);
}

static void append(store_t *store, int64_t node, const struct message *sample, double previous)
{
    double time = sample->values[MESSAGE_TIME];
    if (store->db->error || series_milliseconds(time) == series_milliseconds(previous))
        return;
    if (node == CLUSTER_NODE)
        store_set_number(store, "census interval", sample->values[MESSAGE_INTERVAL]);
    rollup_queue_note(store, node, sample, previous);
    /* A server's point has no duration, so write a merged sample once for each sample in it. */
    int points = (int)fmin(message_samples(sample), REPEAT_LIMIT);
    for (int i = points - 1; i > 0 && !store->db->error; i--) {
        double back = message_span(sample) * i / points;
        if (time - back > known_or(previous, 0) + 2 * MILLISECOND)
            add_sample(store, sample, back);
    }
    add_sample(store, sample, 0);
}

/* next may be NULL. */
static void end_missing(store_t *store, struct tsdb_owner owner, const GArray *last,
                        const GArray *next, double time)
{
    for (unsigned i = 0; i < last->len; i++) {
        struct reading end = g_array_index(last, struct reading, i);
        const struct reading *same =
            next && i < next->len ? &g_array_index(next, struct reading, i) : NULL;
        if ((same && same->series == end.series && strcmp(same->device, end.device) == 0) ||
            (next && known(readings_find(next, end.series, end.device))))
            continue;
        end.value = UNKNOWN;
        tsdb_add(store->tsdb, &owner, &end, time);
    }
}

static void retire(store_t *store, const struct message *last, const struct message *next)
{
    /* A silent node may yet send its later samples, and the stale markers must come before
     * those. */
    double time =
        fmax(last->values[MESSAGE_SAMPLED] + MILLISECOND, next ? next->values[MESSAGE_TIME] : 0);
    bool complete = !next || next->kind == MESSAGE_SAMPLE;
    g_autoptr(GHashTable) named = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; next && i < next->usages->len; i++)
        g_hash_table_insert(named, &((struct job_usage *)next->usages->pdata[i])->key,
                            next->usages->pdata[i]);
    if (complete)
        end_missing(store, owner_of(last->node, NULL), last->readings, next ? next->readings : NULL,
                    time);
    for (unsigned i = 0; i < last->usages->len; i++) {
        const struct job_usage *was = last->usages->pdata[i],
                               *current = g_hash_table_lookup(named, &was->key);
        bool goes_on = current && !(current->flags & JOB_USAGE_ENDED) &&
                       !g_strcmp0(current->identity.id, was->identity.id);
        if (complete || (current && !goes_on))
            end_missing(store, owner_of(last->node, was), was->readings,
                        goes_on ? current->readings : NULL, time);
    }
    end_group(store);
}

/* The server has its own retention, but the database may still hold series from before it. */
static bool expire(store_t *store, double before)
{
    return series_in_sql.expire(store, before);
}

const struct series_engine series_in_tsdb = { append, tsdb_read,      expire,
                                              retire, tsdb_read_sums, DELAY_SECONDS };
