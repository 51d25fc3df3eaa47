/* Leases, so that only one of several hubs runs each periodic task. A lease is a row of the table
 * meta, with its holder and the time at which it expires. */
#include "store/store.h"

bool store_take_lease(store_t *store, const char *task, const char *holder, double seconds)
{
    g_autofree char *name = g_strconcat("turn ", task, NULL);
    /* Waiting here could deadlock with a hub that is waiting for JOBS_LOCK. */
    if (!sql_try_lock(store->db, name))
        return false;
    sql_rows *rows =
        sql_query(store->db, "SELECT number, words FROM meta WHERE name = $1", sql_text(name));
    bool found = sql_next(rows), ours = found && g_strcmp0(sql_get_text(rows, 1), holder) == 0;
    double left = found ? sql_get_real(rows, 0) - store->now : 0;
    sql_finish(rows);
    /* A lease that expires far in the future was taken before a clock was set back. */
    bool valid = left > 0 && left < seconds + 3600;
    if (valid && (!ours || left > 0.75 * seconds))
        return ours;
    sql_run(store->db,
            "INSERT INTO meta (name, number, words) VALUES ($1, $2, $3)"
            " ON CONFLICT (name) DO UPDATE SET number = $2, words = $3",
            sql_text(name), sql_real(store->now + seconds), sql_text(holder));
    return !store->db->error;
}

void store_give_up_leases(store_t *store, const char *holder)
{
    sql_run(store->db, "DELETE FROM meta WHERE name LIKE 'turn %' AND words = $1",
            sql_text(holder));
}
