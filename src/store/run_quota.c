#include "store/run_quota.h"

#include "store/jobs/jobs.h"
#include "store/usage/days.h"

struct run_quota run_quota_add(store_t *store, const char *user, double bytes)
{
    double day = day_of(store, store->now);
    struct run_quota quota = { 1, bytes, day_after(store, day) };
    /* Storing the run takes this lock anyway, and a second one could deadlock with it. */
    sql_lock(store->db, JOBS_LOCK);
    sql_rows *rows =
        sql_query(store->db, "SELECT runs, bytes FROM run_quotas WHERE user_name = $1 AND day = $2",
                  sql_text(user), sql_integer((int64_t)day));
    if (sql_next(rows)) {
        quota.runs += sql_get_real(rows, 0);
        quota.bytes += sql_get_real(rows, 1);
    }
    sql_finish(rows);
    sql_run(store->db,
            "INSERT INTO run_quotas (user_name, day, runs, bytes) VALUES ($1, $2, $3, $4)"
            " ON CONFLICT (user_name)"
            " DO UPDATE SET day = excluded.day, runs = excluded.runs, bytes = excluded.bytes",
            sql_text(user), sql_integer((int64_t)day), sql_integer((int64_t)quota.runs),
            sql_integer((int64_t)quota.bytes));
    return quota;
}
