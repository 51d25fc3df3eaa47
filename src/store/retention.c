/* A hub that starts and finds that a year has passed cannot tell a long stop from a wrong clock,
 * and deleting cannot be undone. So series expire by a stored time of their own. It catches up with
 * the hub's time only slowly, and jumps to it once the hub's clock has run for long without a
 * jump. */
#include "store/retention.h"

#include "store/jobs/jobs.h"
#include "store/migration/backfill.h"
#include "store/series/outline_queue.h"
#include "store/series/rollups.h"
#include "util/clock_trust.h"
#include "util/number.h"

#define AGED_UNTIL "series aged until"
#define CATCH_UP_PACE 2
/* Outlines hold back no more series than this, so that one that fails cannot fill the disk. */
#define OUTLINE_GRACE_SECONDS (90 * 86400)
#define LONGEST_PROOF_SECONDS (7 * 86400)
/* More than the clocks of two hubs differ by, and more than any notification is postponed. */
#define FUTURE_SECONDS 600

/* Expiry waits for outlines, of which the backfill asks for those of an earlier release's jobs. */
static double spare_for_outlines(store_t *store, double before)
{
    double needed = backfill_is_due(store) ? 0 : outline_queue_needs_since(store);
    return fmax(fmin(before, needed), before - OUTLINE_GRACE_SECONDS);
}

static void recall_summaries(store_t *store)
{
    struct sql_value future = sql_real(store->now + outline_queue_pause(store, 1) + FUTURE_SECONDS);
    sql_run(store->db, "UPDATE outlines_due SET due = 0 WHERE due > $1", future);
    sql_run(store->db, "UPDATE rollups_due SET due = 0 WHERE due > $1", future);
}

bool retention_expire_series(store_t *store, double elapsed)
{
    double keep = store->options->hub.keep_series, now = store->now;
    /* Until AGED_UNTIL is set, the time of the last cluster totals tells when a hub last ran. */
    double aged = known_or(store_get_number(store, AGED_UNTIL),
                           known_or(store_get_number(store, "census"), now));
    bool proven = clock_trusted_for() >= fmin(keep / 4, LONGEST_PROOF_SECONDS);
    aged = proven ? now : fmax(aged, fmin(now, aged + CATCH_UP_PACE * elapsed));
    store_set_number(store, AGED_UNTIL, aged);
    recall_summaries(store);
    double before = spare_for_outlines(store, fmin(aged, now) - keep);
    return store->series->expire(store, before) || rollups_expire(store, before);
}

void retention_recall_future(store_t *store)
{
    struct sql_value future = sql_real(store->now + FUTURE_SECONDS);
    if (known(sql_number(store->db, "SELECT id FROM jobs WHERE settled > $1 LIMIT 1", future))) {
        sql_lock(store->db, JOBS_LOCK);
        sql_run(store->db, "UPDATE jobs SET settled = 0 WHERE settled > $1", future);
    }
    sql_run(store->db, "UPDATE letters SET raised = $2, due = $2 WHERE due > $1", future,
            sql_real(store->now));
}
