/* Copies the series to a time-series server, node by node. So that the copy can resume, the
 * source's meta table records the last node that the server has accepted. */
#include "store/admin/copy.h"

#include <inttypes.h>

#include "store/series/awaited.h"
#include "store/series/chunk.h"
#include "store/series/series.h"
#include "store/series/tsdb.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/number.h"

#define MARK "series copied"
/* A server shows new samples only after a while. */
#define VISIBLE_SECONDS 20
#define PAUSE_MICROSECONDS 300000
#define MARGIN_SECONDS 600

struct node_copy {
    store_t *store;
    int64_t id;
    struct tsdb_owner owner;
    char *scheduler, *jobid;
    double since;
    double values, too_old, first, last;
};

static void look_up_usage(struct node_copy *self, uint64_t usage)
{
    g_autoptr(sql_rows) rows = sql_query(self->store->db,
                                         "SELECT manager, job_id FROM parts JOIN jobs"
                                         " ON jobs.id = job WHERE node = $1 AND part_key = $2",
                                         sql_integer(self->id), sql_integer((int64_t)usage));
    bool found = sql_next(rows);
    g_free(self->scheduler);
    g_free(self->jobid);
    self->owner.part = usage;
    self->owner.scheduler = self->scheduler = found ? g_strdup(sql_get_text(rows, 0)) : NULL;
    self->owner.jobid = self->jobid = found ? g_strdup(sql_get_text(rows, 1)) : NULL;
}

static void send_point(uint64_t owner, const struct series_point *point, void *data)
{
    struct node_copy *self = data;
    struct sql *db = self->store->db;
    if (point->time < self->since || db->error)
        return;
    if (owner != self->owner.part) {
        look_up_usage(self, owner);
        if (!db->error)
            tsdb_end_group(self->store->tsdb, &db->error);
    }
    tsdb_add(self->store->tsdb, &self->owner, &point->reading, point->time);
    if (fmod(++self->values, 10000) == 0 && !db->error)
        tsdb_end_group(self->store->tsdb, &db->error);
}

static void count_point(uint64_t owner G_GNUC_UNUSED, const struct series_point *point, void *data)
{
    struct node_copy *self = data;
    if (point->time < self->since) {
        self->too_old++;
        return;
    }
    self->values++;
    self->first = fmin(self->first, point->time);
    self->last = fmax(self->last, point->time);
}

static void send_node(struct node_copy *self)
{
    store_t *store = self->store;
    if (self->id <= store_get_number(store, MARK))
        return;
    series_in_sql_each(store, self->id, send_point, self);
    if (!store->db->error && tsdb_flush(store->tsdb, &store->db->error))
        store_set_number(store, MARK, (double)self->id);
}

static double count_on_server(const struct node_copy *self)
{
    store_t *store = self->store;
    int64_t end = series_milliseconds(self->last) + 1;
    g_autofree char *selector = tsdb_selector(store->tsdb, &self->owner, true);
    g_autofree char *query = g_strdup_printf("sum(count_over_time(%s[%" PRId64 "ms]))", selector,
                                             end - series_milliseconds(self->first) + 1);
    json_auto_t *results = tsdb_query(store->tsdb, query, end, end, 60000, &store->db->error);
    const char *count = "0";
    json_unpack(results, "[{s[[Fs]]}]", "values", &(double){ 0 }, &count);
    return g_ascii_strtod(count, NULL);
}

/* VictoriaMetrics can have more values than we count, since it keeps one that is sent twice. */
static void verify_node(struct node_copy *self)
{
    store_t *store = self->store;
    series_in_sql_each(store, self->id, count_point, self);
    double deadline = clock_steady() + VISIBLE_SECONDS, found;
    while (self->values && !store->db->error && (found = count_on_server(self)) < self->values &&
           !store->db->error) {
        g_usleep(PAUSE_MICROSECONDS);
        if (clock_steady() < deadline)
            continue;
        store_set_number(store, MARK, UNKNOWN);
        if (!store->db->error)
            fail_with(&store->db->error,
                      "%s has only %.0f of the %.0f values of %s. It must take and keep samples as "
                      "old as --keep-series: lower that, or raise VictoriaMetrics's "
                      "-retentionPeriod or Prometheus's out_of_order_time_window; then copy again",
                      tsdb_name(store->tsdb), found, self->values,
                      self->owner.node ?: "the cluster");
    }
}

/* The server keeps expiring values during the copy, so leave out those that are about to expire. */
static double oldest_to_copy(const store_t *store)
{
    double kept = store->options->hub.keep_series;
    return clock_wall() - kept + fmin(kept / 100, MARGIN_SECONDS);
}

static struct copied_values each_node(store_t *store, void (*act)(struct node_copy *self),
                                      const char *what, copy_progress *progress)
{
    struct copied_values values = { 0 };
    double done = 0;
    double total =
        1 + sql_first_real(sql_query_with(store->db, "SELECT count(*) FROM nodes", NULL, 0));
    g_autofree char *name = NULL;
    for (int64_t id = CLUSTER_NODE;;) {
        struct node_copy self = {
            store, id, { .node = name }, .since = oldest_to_copy(store), .first = INFINITY
        };
        act(&self);
        g_free(self.scheduler);
        g_free(self.jobid);
        if (store->db->error)
            return values;
        values.verified += self.values;
        values.too_old += self.too_old;
        progress(what, ++done, total);
        g_autoptr(sql_rows) rows =
            sql_query(store->db, "SELECT id, name FROM nodes WHERE id > $1 ORDER BY id LIMIT 1",
                      sql_integer(id));
        if (!sql_next(rows))
            return values;
        id = sql_get_integer(rows, 0);
        g_free(name);
        name = g_strdup(sql_get_text(rows, 1));
    }
}

bool copy_series(store_t *from, const char *stamp, copy_progress *progress,
                 struct copied_values *values, GError **error)
{
    double kept = from->options->hub.keep_series;
    g_autofree char *task = g_strdup_printf("%s %.0f %s", stamp, kept, tsdb_name(from->tsdb));
    g_autofree char *begun = store_get_text(from, MARK);
    if (g_strcmp0(begun, task) != 0) {
        store_set_number(from, MARK, UNKNOWN);
        store_set_text(from, MARK, task);
    }
    each_node(from, send_node, "series, by node", progress);
    *values = each_node(from, verify_node, "series verified, by node", progress);
    if (!from->db->error)
        series_awaited_note(from, values->too_old ? oldest_to_copy(from) : 0);
    return sql_take_error(from->db, error);
}
