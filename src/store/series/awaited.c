#include "store/series/awaited.h"

#include "store/series/tsdb.h"
#include "util/clock.h"
#include "util/number.h"

#define LEFT_OUT_BEFORE "series left out before"
#define LONGEST_WAIT_SECONDS (30 * 86400)
/* VictoriaMetrics answers nothing for the last moments, so the note is dated and sought earlier. */
#define LAG_SECONDS 60

void series_awaited_note(store_t *store, double before)
{
    store_set_number(store, LEFT_OUT_BEFORE, before);
    tsdb_add_copied_since(store->tsdb, before, clock_wall() - LAG_SECONDS);
    if (!store->db->error)
        tsdb_flush(store->tsdb, &store->db->error);
}

double series_awaited_before(store_t *store)
{
    /* The rest may never be copied, and what has been must be outlined before it expires. */
    double wait = fmin(store->options->hub.keep_series / 2, LONGEST_WAIT_SECONDS);
    double given_up = store->now - wait;
    double before = store->tsdb ? store_get_number(store, LEFT_OUT_BEFORE) : UNKNOWN;
    if (before > given_up)
        before = fmin(before, tsdb_copied_since(store->tsdb, store->now - LAG_SECONDS, wait,
                                                &store->db->error));
    return before > given_up ? before : UNKNOWN;
}
