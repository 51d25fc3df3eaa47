#include "hub/tasks/maintenance.h"

#include "hub/readers.h"
#include "hub/tasks/cluster_totals.h"
#include "store/jobs/jobs.h"
#include "store/nodes/ingest.h"
#include "store/retention.h"
#include "store/series/series.h"
#include "util/clock.h"
#include "util/clock_trust.h"
#include "util/log.h"
#include "util/number.h"
#include "util/period.h"

#define TICK_SECONDS 1
#define EXPIRY_SECONDS 600
#define NAMED_NODES 5
#define TURN_SECONDS 10
/* A store that has not failed for this long has recovered. */
#define CALM_SECONDS 60
/* The part of a core that sampling the cluster may take. */
#define CENSUS_SHARE 0.005

/* Its chores run one after the other, so each has all of it to itself. */
struct upkeep {
    struct hub *hub;
    struct period_timer *timer;
    bool busy, has_turn;
    double silence_due, expiry_due, census_due; /* these times are on the steady clock */
    double begun, heard_since, expired;         /* of this round; as hearing_round; last expiry */
    census_t *census;                           /* to be stored */
    GPtrArray *silenced;
};

/* One of a few periods, since a series whose interval keeps changing packs badly. */
static double census_period(const census_t *census)
{
    static const double periods[] = { 1, 10, 60, 300 };
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(periods) &&
           periods[i] < fmax(fmin(census->interval, 60), census->cost / CENSUS_SHARE))
        i++;
    return periods[i];
}

static void store_census(store_t *store, const census_t *census)
{
    double period = census_period(census), previous = store_get_number(store, "census");
    /* Another hub may have done it. */
    if (!census->readings->len || fabs(store->now - previous) < period / 2)
        return;
    g_autoptr(message_t) sample = message_new();
    sample->values[MESSAGE_TIME] = store->now;
    sample->values[MESSAGE_INTERVAL] = period;
    g_array_append_vals(sample->readings, census->readings->data, census->readings->len);
    store->series->append(store, CLUSTER_NODE, sample, previous);
    store_set_number(store, "census", store->now);
}

/* As of the round's beginning, since batches that came later may still wait behind this chore. */
static bool mark_silent(store_t *store, struct upkeep *upkeep)
{
    double age = clock_steady() - upkeep->begun;
    /* Dates from before a jump say nothing of how long ago that was. */
    double heard_for = fmin(upkeep->begun - upkeep->heard_since, clock_trusted_for() - age);
    return intake_mark_silent(store, clock_trusted() - age, heard_for, upkeep->silenced);
}

static bool tidy(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct upkeep *upkeep = data;
    const struct hub_options *options = &store->options->hub;
    double now = clock_steady();
    upkeep->has_turn = store_take_turn(store, "upkeep", upkeep->hub->name, TURN_SECONDS);
    if (!upkeep->has_turn)
        return true;
    if (now >= upkeep->silence_due && !mark_silent(store, upkeep))
        upkeep->silence_due = now + options->silent_after / 10;
    ageing_recall_future(store);
    jobs_settle_due(store);
    if (upkeep->census)
        store_census(store, upkeep->census);
    if (now < upkeep->expiry_due)
        return true;
    if (!ageing_expire_series(store, now - upkeep->expired))
        upkeep->expiry_due = now + fmin(EXPIRY_SECONDS, options->keep_series / 4);
    upkeep->expired = now;
    return true;
}

static void log_silenced(GPtrArray *names)
{
    unsigned count = names->len;
    g_ptr_array_set_size(names, (int)MIN(count, NAMED_NODES));
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
    log_warning("%u %s silent: %s%s", count, count == 1 ? "node has gone" : "nodes have gone", list,
                count > NAMED_NODES ? ", ..." : "");
}

static void tidied(void *data, const GError *error)
{
    struct upkeep *upkeep = data;
    /* Under the key of refused batches, so that one fault makes one line. */
    if (error)
        log_once("ingest", "refusing batches, which agents keep meanwhile: %s", error->message);
    else if (clock_steady() > writer_failed_at(upkeep->hub->writer) + CALM_SECONDS)
        log_recovered("ingest");
    if (!error && upkeep->silenced->len)
        log_silenced(upkeep->silenced);
    g_ptr_array_set_size(upkeep->silenced, 0);
    g_clear_pointer(&upkeep->census, census_unref);
    upkeep->busy = false;
}

static bool take_census(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct upkeep *upkeep = data;
    upkeep->census = census_get(upkeep->hub->census, store, CENSUS_FRESH);
    upkeep->census_due = clock_steady() + census_period(upkeep->census) - TICK_SECONDS / 2.0;
    return true;
}

static void start_tidying(void *data, const GError *error)
{
    static const struct chore_type type = { tidy, tidied };
    struct upkeep *upkeep = data;
    if (error)
        g_clear_pointer(&upkeep->census, census_unref);
    writer_submit(upkeep->hub->writer, &type, upkeep);
}

static void tick(int64_t number G_GNUC_UNUSED, void *data)
{
    static const struct chore_type census = { take_census, start_tidying };
    struct upkeep *upkeep = data;
    hearing_tick(&upkeep->hub->hearing);
    if (upkeep->busy || upkeep->hub->stopping)
        return;
    upkeep->busy = true;
    upkeep->begun = clock_steady();
    upkeep->heard_since = fmax(hearing_round(&upkeep->hub->hearing, TICK_SECONDS),
                               writer_failed_at(upkeep->hub->writer));
    if (upkeep->has_turn && clock_steady() >= upkeep->census_due)
        readers_submit(upkeep->hub->readers, &census, upkeep);
    else
        start_tidying(upkeep, NULL);
}

struct upkeep *upkeep_start(struct hub *hub)
{
    struct upkeep *upkeep = g_new0(struct upkeep, 1);
    upkeep->hub = hub;
    upkeep->expired = clock_steady();
    upkeep->silenced = g_ptr_array_new_with_free_func(g_free);
    upkeep->timer = period_timer_new(hub->base, TICK_SECONDS, tick, upkeep);
    return upkeep;
}

void upkeep_free(struct upkeep *upkeep)
{
    period_timer_free(upkeep->timer);
    g_ptr_array_unref(upkeep->silenced);
    g_free(upkeep);
}
