#include "hub/accounting/plan.h"

#include <string.h>

#include "util/clock.h"
#include "util/error.h"

#define DAY 86400.0
#define RECENT_PAST (3 * DAY)
/* A hub that cannot ask waits for longer than its turn lasts, so that another can try. */
#define FAILED_WAIT_FACTOR 5
/* Listing the running jobs too is costly where there are many, so there it is done less often. */
#define RUNNING_JOBS_PER_SECOND 100
/* What has passed the deadline is not tried again for this many deadlines. */
#define TIMEOUT_FACTOR 10
/* A run that has been in no such list for this long is asked about by its id. */
#define UNLISTED_SECONDS 1800
/* A database gets its backlog some time after it is back. So an outage is compared after 4, 16, 64
 * and 256 rounds: with the default, from two minutes to two hours. */
#define OUTAGE_REPEATS 4
#define USUAL_ROUND 30.0
/* So mending takes up at most a fifth of the scheduler's time, or half while an admin waits. */
#define REST_FACTOR 4
#define REQUESTED_REST_FACTOR 1

/* Among the store's numbers and words, each followed by the manager's name. */
#define KEY_ASKED "asked"
#define KEY_FIRST_ASKED "first asked"
#define KEY_COMPARED "compared"
#define KEY_ARRAYS "queued arrays"

static char *key_of(const char *what, const struct manager *manager)
{
    return g_strconcat(what, " ", manager->name, NULL);
}

static double get_time(store_t *store, const char *what, const struct manager *manager)
{
    g_autofree char *key = key_of(what, manager);
    return store_get_number(store, key);
}

static void set_time(store_t *store, const char *what, const struct manager *manager, double time)
{
    g_autofree char *key = key_of(what, manager);
    store_set_number(store, key, time);
}

double agenda_asked_until(store_t *store, const struct manager *manager)
{
    return get_time(store, KEY_ASKED, manager);
}

char *agenda_queued_arrays(store_t *store, const struct manager *manager)
{
    g_autofree char *key = key_of(KEY_ARRAYS, manager);
    return store_get_words(store, key);
}

static double ask_every(const struct agenda *agenda)
{
    return agenda->options->hub.ask_every;
}

/* What other pauses are measured in. They do not grow with rounds that are set far apart. */
static double beat(const struct agenda *agenda)
{
    return fmin(ask_every(agenda), USUAL_ROUND);
}

static double full_reach(const struct agenda *agenda)
{
    return ask_every(agenda) + 2 * OVERLAP_SECONDS;
}

void agenda_init(struct agenda *agenda, const struct manager *manager,
                 const struct options *options)
{
    *agenda = (struct agenda){ .manager = manager,
                               .options = options,
                               .recent_ended = -INFINITY,
                               .incomplete_since = UNKNOWN,
                               .resumed = true,
                               .stride = stride_new() };
    agenda->reach = full_reach(agenda);
}

/* Where a round must begin in order to leave nothing out. */
static double unheard_since(const struct agenda *agenda, store_t *store)
{
    return floor(fmin(agenda_asked_until(store, agenda->manager), store->now) - OVERLAP_SECONDS);
}

static struct errand *plan_recent(const struct agenda *agenda, store_t *store)
{
    struct errand *errand = errand_new(ERRAND_RECENT, agenda->manager, agenda->options);
    g_autofree char *queued = agenda_queued_arrays(store, agenda->manager);
    errand->arrays_wait = queued && queued[strspn(queued, " ")];
    errand->query.since = fmax(unheard_since(agenda, store), floor(store->now - agenda->reach));
    errand->query.until = ceil(store->now);
    errand->query.with_running = clock_steady() >= agenda->running_due;
    return errand;
}

static struct errand *plan_open(struct agenda *agenda, store_t *store)
{
    if (agenda->open_asked)
        return NULL;
    agenda->open_asked = true;
    open_runs_find_older(store);
    g_autoptr(errand_t) errand = errand_new(ERRAND_OPEN, agenda->manager, agenda->options);
    if (!open_runs_take_due(store, agenda->manager->name, &errand->batch))
        return NULL;
    errand->query.ids = errand->batch.ids;
    errand->query.until = ceil(store->now);
    errand->query.with_running = true;
    return g_steal_pointer(&errand);
}

/* Takes the comparison. */
static struct errand *plan_window(struct agenda *agenda, store_t *store, struct comparison *next)
{
    bool first = !known(next->reached);
    next->until = fmin(next->until, ceil(store->now));
    double until = known_or(next->reached, next->until);
    bool listed = !first && until <= next->since;
    struct errand *errand =
        errand_new(listed ? ERRAND_UNLISTED : ERRAND_WINDOW, agenda->manager, agenda->options);
    errand->query.since = fmax(next->since, agenda->forgets ? 0 : until - agenda->stride.seconds);
    errand->query.until = until;
    /* The rounds see to what runs on past a period, but its hours belong to the findings. */
    errand->query.with_running = first && next->requested;
    errand->comparison = *next;
    *next = (struct comparison){ 0 };
    agenda->place = (struct job_place){ 0 };
    return errand;
}

struct errand *agenda_plan(struct agenda *agenda, store_t *store)
{
    g_auto(comparison_t) next = { 0 };
    bool compare = comparisons_next(store, agenda->manager->name, &next);
    /* A round goes before a request, so that what has only just ended is no difference. */
    bool needs_round =
        next.requested && (agenda->failing || agenda->resumed ||
                           (!known(next.reached) && agenda->recent_asked < next.due));
    if (needs_round)
        agenda->recent_due = fmin(agenda->recent_due, agenda->recent_ended + beat(agenda) / 6);
    if (clock_steady() >= agenda->recent_due)
        return plan_recent(agenda, store);
    if (agenda->failing || agenda->resumed || needs_round || clock_steady() < agenda->rest_due)
        return NULL;
    /* The two take turns, so that neither can hold the other up. */
    bool open_first = !compare || (agenda->comparing && !next.requested);
    struct errand *errand = open_first ? plan_open(agenda, store) : NULL;
    agenda->comparing = !errand && compare;
    return agenda->comparing ? plan_window(agenda, store, &next) : errand;
}

static double repeat_pause(const struct agenda *agenda, int repeats_left)
{
    return beat(agenda) * pow(4, OUTAGE_REPEATS - repeats_left);
}

/* urgent says that no round has covered all of that time. */
static void compare_outage(const struct agenda *agenda, store_t *store, double since, bool urgent)
{
    int repeats = urgent ? OUTAGE_REPEATS : OUTAGE_REPEATS - 1;
    comparisons_schedule(store, agenda->manager->name, since, ceil(store->now),
                         store->now + (urgent ? 0 : repeat_pause(agenda, repeats)), repeats);
}

/* What is older than the hub is left to import. */
static double recent_past(const struct agenda *agenda, store_t *store)
{
    return fmax(floor(store->now - RECENT_PAST), get_time(store, KEY_FIRST_ASKED, agenda->manager));
}

static void compare_daily(struct agenda *agenda, store_t *store)
{
    double last = get_time(store, KEY_COMPARED, agenda->manager);
    if (fabs(store->now - last) < DAY)
        return;
    set_time(store, KEY_COMPARED, agenda->manager, store->now);
    if (!known(last))
        return;
    comparisons_schedule(store, agenda->manager->name, recent_past(agenda, store), ceil(store->now),
                         store->now, 0);
    agenda->stride = stride_new();
}

static void finish_recent(struct agenda *agenda, store_t *store, const struct errand *errand)
{
    const struct manager *manager = agenda->manager;
    const struct accounting_query *query = &errand->query;
    double since = unheard_since(agenda, store);
    bool was_away = agenda->resumed &&
                    query->until - agenda_asked_until(store, manager) > 2 * ask_every(agenda) + 1;
    if (!known(get_time(store, KEY_FIRST_ASKED, manager)))
        set_time(store, KEY_FIRST_ASKED, manager, fmin(since, query->since));
    if (agenda->failing || was_away || query->since > since)
        compare_outage(agenda, store, since, query->since > since + OVERLAP_SECONDS);
    if (known(agenda->incomplete_since) && !*errand->answer.incomplete)
        compare_outage(agenda, store, agenda->incomplete_since, false);
    compare_daily(agenda, store);
    set_time(store, KEY_ASKED, manager, query->until);
    open_runs_unlist(store, manager->name,
                     query->now - (query->with_running ? 0 : UNLISTED_SECONDS));
    comparisons_expire(store);
}

/* An end that the rounds have missed came late, and so may those of runs that nobody knows of. */
static void finish_open(const struct agenda *agenda, store_t *store, const struct errand *errand)
{
    open_runs_conclude(store, &errand->batch, errand->query.now, errand->answer.forgets);
    double earliest = recent_past(agenda, store), missed = INFINITY;
    for (unsigned i = 0; errand->news && i < errand->answer.verdicts->len; i++) {
        double end = ((struct verdict *)errand->answer.verdicts->pdata[i])->values[VERDICT_END];
        if (end >= earliest)
            missed = fmin(missed, end);
    }
    if (missed < store->now - OVERLAP_SECONDS)
        compare_outage(agenda, store, fmax(missed - OVERLAP_SECONDS, earliest), true);
}

/* Only that window is asked for again, and ever later for as long as the command fails. */
static void repeat_if_incomplete(struct agenda *agenda, store_t *store, const struct errand *errand)
{
    if (*errand->answer.incomplete) {
        agenda->incomplete_pause = fmin(4 * fmax(agenda->incomplete_pause, beat(agenda)), DAY / 2);
        comparisons_schedule(store, agenda->manager->name, errand->query.since, errand->query.until,
                             store->now + agenda->incomplete_pause, 0);
    } else if (errand->answer.verdicts->len) {
        agenda->incomplete_pause = 0;
    }
}

static void finish_window(struct agenda *agenda, store_t *store, struct errand *errand)
{
    struct comparison *comparison = &errand->comparison;
    comparison->reached = errand->query.since;
    comparison->due = store->now;
    if (comparison->requested || comparison->reached > comparison->since) {
        comparisons_save(store, comparison);
    } else if (comparison->repeats > 0) {
        comparison->reached = UNKNOWN;
        comparison->due += repeat_pause(agenda, --comparison->repeats);
        comparisons_save(store, comparison);
    } else {
        comparisons_remove(store, comparison->id);
    }
    repeat_if_incomplete(agenda, store, errand);
}

static void store_failure(struct agenda *agenda, store_t *store, struct errand *errand)
{
    struct comparison *comparison = &errand->comparison;
    if (errand->kind == ERRAND_OPEN ||
        (errand->kind == ERRAND_WINDOW &&
         stride_shrink(&agenda->stride, &errand->query, errand->error)))
        return;
    if (errand->kind == ERRAND_RECENT || comparison->requested) {
        comparisons_fail_requests(store, agenda->manager->name, errand->error->message);
        return;
    }
    comparison->due = store->now + FAILED_WAIT_FACTOR * beat(agenda) + errand->took * REST_FACTOR;
    comparisons_save(store, comparison);
}

static bool store_unlisted(struct agenda *agenda, store_t *store, struct comparison *comparison)
{
    bool more = findings_add_unlisted(store, comparison, agenda->forgets, &agenda->place);
    comparison->due = store->now;
    comparison->finished = more ? UNKNOWN : store->now;
    comparisons_save(store, comparison);
    return !more;
}

bool agenda_store(struct agenda *agenda, store_t *store, struct errand *errand)
{
    if (errand->error) {
        store_failure(agenda, store, errand);
        return true;
    }
    if (errand->kind == ERRAND_UNLISTED)
        return store_unlisted(agenda, store, &errand->comparison);
    /* The list goes first, so that no array seems finished for a moment. */
    g_autofree char *key = key_of(KEY_ARRAYS, agenda->manager);
    if (errand->arrays && errand->stored == 0)
        store_set_words(store, key, errand->arrays);
    if (!errand_store_some(errand, store)) {
        if (errand->comparison.requested)
            comparisons_save(store, &errand->comparison);
        return false;
    }
    if (errand->kind == ERRAND_RECENT)
        finish_recent(agenda, store, errand);
    else if (errand->kind == ERRAND_OPEN)
        finish_open(agenda, store, errand);
    else
        finish_window(agenda, store, errand);
    return true;
}

static void conclude_recent(struct agenda *agenda, const struct errand *errand, bool answered)
{
    const struct accounting_query *query = &errand->query;
    double now = agenda->recent_ended = clock_steady();
    agenda->recent_due = now + ask_every(agenda) * (answered ? 1 : FAILED_WAIT_FACTOR);
    agenda->failing = !answered;
    agenda->resumed = agenda->open_asked = false;
    if (error_is(errand->error, ERROR_TIMEOUT) || error_is(errand->error, ERROR_TOO_LARGE)) {
        agenda->reach = fmax((query->until - query->since) / 2, 2 * beat(agenda));
        agenda->reach_due = agenda->recent_due + errand->took * TIMEOUT_FACTOR;
        if (query->with_running)
            agenda->running_due = agenda->reach_due;
    }
    if (!answered)
        return;
    agenda->recent_asked = query->now;
    agenda->forgets = errand->answer.forgets;
    agenda->incomplete_since =
        *errand->answer.incomplete ? fmin(agenda->incomplete_since, query->since) : UNKNOWN;
    if (errand->took < query->deadline / 4 && now >= agenda->reach_due)
        agenda->reach = fmin(2 * agenda->reach, full_reach(agenda));
    if (query->with_running)
        agenda->running_due = now + (double)errand->answer.verdicts->len / RUNNING_JOBS_PER_SECOND;
}

void agenda_conclude(struct agenda *agenda, const struct errand *errand, bool stored)
{
    bool answered = stored && !errand->error, requested = errand->comparison.requested;
    if (errand->kind == ERRAND_RECENT)
        conclude_recent(agenda, errand, answered);
    else if (errand->kind != ERRAND_UNLISTED || !stored)
        agenda->rest_due =
            clock_steady() + (requested
                                  ? fmax(errand->took * REQUESTED_REST_FACTOR, beat(agenda) / 30)
                                  : fmax(errand->took * REST_FACTOR, beat(agenda) / 6));
    if (answered && errand->kind == ERRAND_WINDOW)
        stride_adapt(&agenda->stride, &errand->query, &errand->answer, errand->took);
}

double agenda_wait(const struct agenda *agenda, bool idle)
{
    double now = clock_steady(), round = fmax(agenda->recent_due - now, 0);
    if (agenda->failing)
        return round;
    if (agenda->rest_due > now)
        return fmin(round, agenda->rest_due - now);
    return idle ? fmin(round, USUAL_ROUND) : 0;
}
