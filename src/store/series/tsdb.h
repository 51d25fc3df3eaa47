/* A client for a time-series server that takes Prometheus's remote write and answers PromQL.
 *
 * A series is jobgauge_series_{job,node,cluster}_NAME. It has NAME in the label "series" too, since
 * functions such as avg_over_time drop a metric's name. */
#pragma once

#include <jansson.h>

#include "model/series.h"
#include "settings/options.h"

typedef struct tsdb tsdb_t;

/* identity tells this store's series from any other's on the same server. */
tsdb_t *tsdb_new(const struct storage_options *options, const char *identity, GError **error);
void tsdb_free(tsdb_t *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(tsdb_t, tsdb_free)

const char *tsdb_name(const tsdb_t *self);

/* Whose series they are. part is a job usage's key, or 0 for a node. The cluster has no node. */
struct tsdb_owner {
    const char *node;
    uint64_t part;
    const char *scheduler, *jobid;
};

/* Queues a reading. One whose value is unknown marks the end of its series. */
void tsdb_add(tsdb_t *self, const struct tsdb_owner *owner, const struct reading *reading,
              double time);

/* Queues a note, dated time, that a copy has brought all of this store's series from since on. */
void tsdb_add_copied_since(tsdb_t *self, double since, double time);

/* Ends a group of readings; the server can refuse one group without loss of the others. Flushes the
 * queue if it is large. */
bool tsdb_end_group(tsdb_t *self, GError **error);

/* Drops what was queued since the mark was set, or all that is queued. */
void tsdb_mark(tsdb_t *self);
void tsdb_undo(tsdb_t *self);
void tsdb_discard(tsdb_t *self);

/* Sends the queue, and empties it on success. Groups that the server will never accept are logged
 * and dropped, which is not a failure. */
bool tsdb_flush(tsdb_t *self, GError **error);

/* How many groups have been dropped in that way. Any thread may ask. */
uint64_t tsdb_dropped_groups(const tsdb_t *self);

/* A new PromQL selector for the owner's series. with_parts adds the series of a node's jobs. */
char *tsdb_selector(const tsdb_t *self, const struct tsdb_owner *owner, bool with_parts);

/* The same for the job usages whose nodes and keys match these regular expressions. */
char *tsdb_selector_of_many(const tsdb_t *self, const char *nodes, const char *parts);

/* The array of query_range's results; or NULL. Times are milliseconds. */
json_t *tsdb_query(tsdb_t *self, const char *query, int64_t start, int64_t end, int64_t step,
                   GError **error);

/* The earliest since that was noted in so many seconds before now, or unknown. */
double tsdb_copied_since(tsdb_t *self, double now, double seconds, GError **error);
