/* The work on runs and their summaries that is put off, so that many changes share it. */
#include "store/jobs/array.h"
#include "store/jobs/jobs.h"
#include "store/jobs/reruns.h"
#include "store/jobs/run_list.h"
#include "store/jobs/wide.h"
#include "util/clock.h"

#define REFRESH_AT_ONCE 100
/* Batches wait for the writer meanwhile. */
#define REFRESH_TURN_SECONDS 0.5
#define MENDING_TURN_SECONDS 0.2

static void refresh_rows(store_t *store)
{
    double deadline = clock_steady() + REFRESH_TURN_SECONDS;
    g_autoptr(GArray) due = sql_integers(
        sql_query(store->db,
                  "SELECT id FROM jobs WHERE settled IS NOT NULL AND settled < $1"
                  " ORDER BY settled LIMIT $2",
                  sql_real(store->now - JOBS_REFRESH_SECONDS), sql_integer(REFRESH_AT_ONCE)));
    if (due->len)
        sql_lock(store->db, JOBS_LOCK);
    for (unsigned i = 0; i < due->len && (i == 0 || clock_steady() < deadline); i++)
        jobs_recompute(store, g_array_index(due, int64_t, i));
}

static bool renumber_one(store_t *store)
{
    g_autofree char *scheduler = NULL, *id = NULL;
    if (!reruns_take_unordered(store, &scheduler, &id))
        return false;
    runs_renumber(store, scheduler, id);
    return true;
}

bool jobs_recompute_due(store_t *store)
{
    refresh_rows(store);
    double deadline = clock_steady() + MENDING_TURN_SECONDS;
    bool any = array_mend_some(store, deadline);
    any |= wide_mend_some(store, deadline);
    do {
        if (!renumber_one(store))
            return any;
        any = true;
    } while (clock_steady() < deadline);
    return true;
}
