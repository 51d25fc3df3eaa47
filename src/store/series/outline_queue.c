#include "store/series/outline_queue.h"

#include <math.h>

#include "store/series/job_sources.h"

#define WIDE_PAUSE_SECONDS 300
#define LONGEST_PAUSE_SECONDS 86400
/* A time-series server may still have series this long after --keep-series. */
#define SERVER_GRACE_SECONDS (7 * 86400)
#define ADD "INSERT INTO outlines_due (job, since, due) VALUES ($1, $2, $3) ON CONFLICT (job) "

double outline_queue_pause(const store_t *store, unsigned nodes)
{
    return fmin(nodes >= MANY_NODES ? WIDE_PAUSE_SECONDS : LONGEST_PAUSE_SECONDS,
                store->options->hub.keep_series / 4);
}

void outline_queue_note(store_t *store, struct outlined_run run)
{
    double lost_before = store->now - store->options->hub.keep_series - SERVER_GRACE_SECONDS;
    /* Most runs are outlined just once, at their end. */
    bool is_young = store->now - run.start < outline_queue_pause(store, run.nodes_seen);
    /* Asking a server about years of jobs that it has forgotten would take days. */
    if (!run.nodes_seen || (run.running ? is_young : store->tsdb && run.end < lost_before))
        return;
    sql_run(store->db, run.running ? ADD "DO NOTHING" : ADD "DO UPDATE SET due = $3",
            sql_integer(run.job), sql_real(run.start),
            sql_real(store->now + store->series->delay + 1));
}

void outline_queue_forget(store_t *store, int64_t job)
{
    sql_run(store->db, "DELETE FROM outlines_due WHERE job = $1", sql_integer(job));
    sql_run(store->db, "DELETE FROM outlines WHERE id = $1", sql_integer(job));
}

double outline_queue_needs_since(store_t *store)
{
    return sql_first_real(
        sql_query_with(store->db, "SELECT min(since) FROM outlines_due", NULL, 0));
}
