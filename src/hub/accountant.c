#include "hub/accountant.h"

#include <string.h>

#include "hub/writer.h"
#include "scheduler/accounting.h"
#include "store/runs.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/clock_trust.h"
#include "util/error.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/workers.h"

/* A scheduler's database learns of a job's end some time after it. */
#define OVERLAP_SECONDS 600
#define LONGEST_WINDOW_SECONDS 86400
/* A hub that cannot ask waits for longer than its turn lasts, so that another can try. */
#define TURN_FACTOR 3
#define FAILED_WAIT_FACTOR 5
/* Listing the running jobs too is costly where there are many, so there it is done less often. */
#define RUNNING_JOBS_PER_SECOND 100
#define STORED_AT_ONCE 500
/* Between two elements of an array. */
#define LONGEST_PAUSE_SECONDS (7 * 86400)

/* For one scheduler, a round is: take the turn, read how far it has been asked, ask, store, and
 * wait. */
struct inquiry {
    struct accountant *accountant;
    const struct manager *manager;
    char *mark; /* its name among the store's numbers */
    struct event *timer, *renewal;
    double running_due, begun; /* on the steady clock */
    bool has_turn;
    struct accounting_query query;
    GPtrArray *verdicts;
    unsigned stored;
    bool arrays_wait; /* by the list that is stored */
    char *arrays;     /* the next such list, or NULL to leave it */
};

struct accountant {
    struct hub *hub;
    struct workers *workers;
    GPtrArray *inquiries;
};

/* A worker can outlive the hub's other parts, so it has its own copy of all that it needs. */
struct question {
    struct inquiry *inquiry;
    const struct manager *manager;
    struct accounting_query query;
    char *cluster;
    GPtrArray *verdicts;
    bool arrays_wait;
    char *arrays;
    GError *error;
};

/* Among the store's words: the ids of the arrays in a scheduler's queue, each between blanks. */
static char *arrays_key(const struct manager *manager)
{
    return g_strconcat("queued arrays ", manager->name, NULL);
}

static char *asked_key(const struct manager *manager)
{
    return g_strconcat("asked ", manager->name, NULL);
}

bool accountant_will_answer(const struct hub *hub, store_t *store, const struct manager *manager)
{
    if (!manager || !manager->accounting)
        return false;
    for (const char *const *command = manager->accounting->commands;
         *command && !hub->options->no_scheduler_commands; command++) {
        g_autofree char *path = g_find_program_in_path(*command);
        if (path)
            return true;
    }
    /* Another hub of the same store may be the one that asks. */
    g_autofree char *key = asked_key(manager);
    return store_get_number(store, key) > store->now - LONGEST_WINDOW_SECONDS;
}

bool accountant_array_waits(const struct hub *hub, store_t *store, const struct record *whole)
{
    const struct manager *manager = manager_named(whole->manager);
    g_autofree char *key = accountant_will_answer(hub, store, manager) ? arrays_key(manager) : NULL;
    g_autofree char *queued = key ? store_get_words(store, key) : NULL;
    g_autofree char *id = g_strconcat(" ", whole->is.array_id, " ", NULL);
    if (queued && *queued && (strstr(queued, id) || !whole->array->unconfirmed))
        return strstr(queued, id) != NULL;
    /* With no word from a scheduler, missing elements may be waiting or may have been cancelled. */
    return whole->array->unstarted > 0 &&
           whole->array->most[RECORD_END] > store->now - LONGEST_PAUSE_SECONDS;
}

GPtrArray *accountant_ask(const struct manager *manager, const struct accounting_query *query,
                          const char *cluster, GError **error)
{
    g_autoptr(GPtrArray) verdicts = g_ptr_array_new_with_free_func((GDestroyNotify)verdict_free);
    double asked = clock_trusted();
    if (!manager->accounting->list(query, verdicts, error))
        return NULL;
    for (unsigned i = 0; i < verdicts->len; i++) {
        struct verdict *verdict = verdicts->pdata[i];
        verdict->values[VERDICT_ASKED] = asked;
        if (cluster) {
            g_free(verdict->is.cluster);
            verdict->is.cluster = description_text(cluster);
        }
    }
    return g_steal_pointer(&verdicts);
}

unsigned accountant_store_some(store_t *store, GPtrArray *verdicts, unsigned *index)
{
    unsigned news = 0;
    for (unsigned end = MIN(*index + STORED_AT_ONCE, verdicts->len); *index < end; ++*index)
        news += runs_store_verdict(store, verdicts->pdata[*index]);
    return news;
}

static void end_round(struct inquiry *inquiry, const GError *error)
{
    const struct hub *hub = inquiry->accountant->hub;
    double wait = hub->options->hub.ask_every;
    g_clear_pointer(&inquiry->verdicts, g_ptr_array_unref);
    evtimer_del(inquiry->renewal);
    /* A failing store has its own line. */
    if (!error)
        log_recovered(inquiry->mark);
    else if (!error_is(error, ERROR_NOT_FOUND) && !hub->stopping &&
             writer_failed_at(hub->writer) < inquiry->begun)
        log_once(inquiry->mark, "records lack %s's final states for now: %s",
                 inquiry->manager->title, error->message);
    if (error)
        wait *= FAILED_WAIT_FACTOR;
    else if (inquiry->has_turn &&
             inquiry->query.until - inquiry->query.since >= LONGEST_WINDOW_SECONDS)
        wait = 0;
    loop_arm(inquiry->timer, wait);
}

static bool store_verdicts(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct inquiry *inquiry = data;
    /* The list goes first, so that no array seems finished for a moment. */
    g_autofree char *key = arrays_key(inquiry->manager);
    if (inquiry->arrays && inquiry->stored == 0)
        store_set_words(store, key, inquiry->arrays);
    accountant_store_some(store, inquiry->verdicts, &inquiry->stored);
    if (inquiry->stored == inquiry->verdicts->len)
        store_set_number(store, inquiry->mark, inquiry->query.until);
    return true;
}

static void store_more(void *data, const GError *error);
static const struct chore_type storing = { store_verdicts, store_more };

static void store_more(void *data, const GError *error)
{
    struct inquiry *inquiry = data;
    struct hub *hub = inquiry->accountant->hub;
    if (error || hub->stopping || inquiry->stored == inquiry->verdicts->len)
        end_round(inquiry, error);
    else
        writer_submit(hub->writer, &storing, inquiry);
}

/* The whole queue is listed for this, so it is done only while an array is about. */
static bool ask_for_arrays(struct question *question)
{
    bool wanted = question->arrays_wait;
    for (unsigned i = 0; i < question->verdicts->len; i++)
        wanted |= ((struct verdict *)question->verdicts->pdata[i])->is.array_id != NULL;
    if (!wanted)
        return true;
    g_autoptr(GHashTable) arrays = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!question->manager->accounting->list_queued_arrays(question->query.deadline, arrays,
                                                           &question->error))
        return false;
    g_autofree char **ids = (char **)g_hash_table_get_keys_as_array(arrays, NULL);
    g_autofree char *joined = g_strjoinv(" ", ids);
    question->arrays = g_strconcat(" ", joined, " ", NULL);
    return true;
}

static void ask(void *data)
{
    struct question *question = data;
    question->verdicts =
        accountant_ask(question->manager, &question->query, question->cluster, &question->error);
    /* An empty list says that the queue is not known. */
    if (question->verdicts && !ask_for_arrays(question))
        question->arrays = g_strdup("");
}

static void answered(void *data)
{
    struct question *question = data;
    struct inquiry *inquiry = question->inquiry;
    if (!question->verdicts) {
        end_round(inquiry, question->error);
        return;
    }
    inquiry->verdicts = g_steal_pointer(&question->verdicts);
    inquiry->stored = 0;
    g_free(inquiry->arrays);
    inquiry->arrays = g_steal_pointer(&question->arrays);
    if (question->query.with_running)
        inquiry->running_due =
            clock_steady() + (double)inquiry->verdicts->len / RUNNING_JOBS_PER_SECOND;
    writer_submit(inquiry->accountant->hub->writer, &storing, inquiry);
}

static void question_free(void *data)
{
    struct question *question = data;
    g_clear_pointer(&question->verdicts, g_ptr_array_unref);
    g_clear_error(&question->error);
    g_free(question->cluster);
    g_free(question->arrays);
    g_free(question);
}

static bool take_turn(store_t *store, const struct inquiry *inquiry)
{
    const struct hub *hub = inquiry->accountant->hub;
    return store_take_turn(store, inquiry->manager->name, hub->name,
                           TURN_FACTOR * hub->options->hub.ask_every);
}

static bool renew_turn(store_t *store, void *inquiry, GError **error G_GNUC_UNUSED)
{
    take_turn(store, inquiry);
    return true;
}

static void renewed(void *data G_GNUC_UNUSED, const GError *error G_GNUC_UNUSED)
{
}

/* A slow scheduler is the last that two hubs should ask at once. */
static void on_renewal(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    static const struct chore_type type = { renew_turn, renewed };
    struct inquiry *inquiry = data;
    struct hub *hub = inquiry->accountant->hub;
    if (hub->stopping)
        return;
    writer_submit(hub->writer, &type, inquiry);
    loop_arm(inquiry->renewal, hub->options->hub.ask_every);
}

static bool choose_window(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct inquiry *inquiry = data;
    inquiry->has_turn = take_turn(store, inquiry);
    g_autofree char *key = arrays_key(inquiry->manager), *queued = store_get_words(store, key);
    inquiry->arrays_wait = queued && queued[strspn(queued, " ")];
    double since =
        floor(fmin(store_get_number(store, inquiry->mark), store->now) - OVERLAP_SECONDS);
    double until = fmin(ceil(store->now), since + LONGEST_WINDOW_SECONDS);
    inquiry->query =
        (struct accounting_query){ since, until, store->options->scheduler_deadline,
                                   until >= store->now && clock_steady() >= inquiry->running_due };
    return true;
}

static void window_chosen(void *data, const GError *error)
{
    static const struct task_type type = { ask, answered, question_free };
    struct inquiry *inquiry = data;
    const struct hub *hub = inquiry->accountant->hub;
    if (error || hub->stopping || !inquiry->has_turn) {
        end_round(inquiry, error);
        return;
    }
    struct question *question = g_new(struct question, 1);
    *question = (struct question){ .inquiry = inquiry,
                                   .manager = inquiry->manager,
                                   .query = inquiry->query,
                                   .arrays_wait = inquiry->arrays_wait,
                                   .cluster = g_strdup(hub->options->cluster) };
    workers_submit(inquiry->accountant->workers, &type, question);
    loop_arm(inquiry->renewal, hub->options->hub.ask_every);
}

static void begin_round(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    static const struct chore_type type = { choose_window, window_chosen };
    struct inquiry *inquiry = data;
    inquiry->begun = clock_steady();
    if (!inquiry->accountant->hub->stopping)
        writer_submit(inquiry->accountant->hub->writer, &type, inquiry);
}

static void inquiry_free(void *data)
{
    struct inquiry *inquiry = data;
    event_free(inquiry->timer);
    event_free(inquiry->renewal);
    g_free(inquiry->mark);
    g_free(inquiry->arrays);
    g_free(inquiry);
}

struct accountant *accountant_start(struct hub *hub)
{
    struct accountant *accountant = g_new(struct accountant, 1);
    *accountant = (struct accountant){ hub, workers_new(hub->base),
                                       g_ptr_array_new_with_free_func(inquiry_free) };
    for (const struct manager *const *manager = managers; *manager; manager++) {
        if (!(*manager)->accounting || hub->options->no_scheduler_commands)
            continue;
        struct inquiry *inquiry = g_new(struct inquiry, 1);
        *inquiry = (struct inquiry){ .accountant = accountant,
                                     .manager = *manager,
                                     .mark = asked_key(*manager),
                                     .timer = evtimer_new(hub->base, begin_round, inquiry),
                                     .renewal = evtimer_new(hub->base, on_renewal, inquiry) };
        g_ptr_array_add(accountant->inquiries, inquiry);
        loop_arm(inquiry->timer, 0);
    }
    return accountant;
}

void accountant_stop(struct accountant *accountant)
{
    child_cancel_all();
    g_clear_pointer(&accountant->workers, workers_free);
}

void accountant_free(struct accountant *accountant)
{
    g_ptr_array_unref(accountant->inquiries);
    g_free(accountant);
}
