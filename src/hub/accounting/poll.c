#include "hub/accounting/poll.h"

#include <stdatomic.h>
#include <string.h>

#include "hub/accounting/plan.h"
#include "hub/writer.h"
#include "util/child.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/workers.h"

#define TURN_FACTOR 3
#define WAKE_SECONDS 1
/* How long ago another hub must have asked for it to count as asking. */
#define LATELY_SECONDS 86400
/* Between two elements of an array. */
#define LONGEST_PAUSE_SECONDS (7 * 86400)

/* For one scheduler, over and over: take the turn, plan an errand, ask, store, and wait. */
struct inquiry {
    struct accountant *accountant;
    struct agenda agenda;
    struct event *timer, *renewal;
    double begun; /* on the steady clock */
    bool busy, has_turn, stored;
    _Atomic bool woken;
    struct errand *errand;
};

struct accountant {
    struct hub *hub;
    struct workers *workers;
    GPtrArray *inquiries;
    struct event *alarm;
};

/* A worker can outlive the hub's other parts, so it has the errand to itself. */
struct question {
    struct inquiry *inquiry;
    struct errand *errand;
};

static bool has_commands(const struct manager *manager)
{
    for (const char *const *command = manager->accounting->commands; *command; command++) {
        g_autofree char *path = g_find_program_in_path(*command);
        if (path)
            return true;
    }
    return false;
}

bool accountant_will_answer(const struct hub *hub, store_t *store, const struct manager *manager)
{
    if (!manager || !manager->accounting)
        return false;
    /* Another hub of the same store may be the one that asks. */
    return (!hub->options->no_scheduler_commands && has_commands(manager)) ||
           agenda_asked_until(store, manager) > store->now - LATELY_SECONDS;
}

bool accountant_array_waits(const struct hub *hub, store_t *store, const struct record *whole)
{
    const struct manager *manager = manager_named(whole->manager);
    g_autofree char *queued =
        accountant_will_answer(hub, store, manager) ? agenda_queued_arrays(store, manager) : NULL;
    g_autofree char *id = g_strconcat(" ", whole->is.array_id, " ", NULL);
    if (queued && *queued && (strstr(queued, id) || !whole->array->unconfirmed))
        return strstr(queued, id) != NULL;
    /* With no word from a scheduler, missing elements may be waiting or may have been cancelled. */
    return whole->array->unstarted > 0 &&
           whole->array->most[RECORD_END] > store->now - LONGEST_PAUSE_SECONDS;
}

/* An answer with no runs has not needed the other commands, and says nothing about them. */
static void log_incomplete(const struct errand *errand)
{
    g_autofree char *trouble =
        g_strdup_printf("records may lack %s's count of GPUs for now", errand->manager->title);
    if (*errand->answer.incomplete)
        log_once(trouble, "%s: %s", trouble, errand->answer.incomplete);
    else if (errand->answer.verdicts->len)
        log_recovered(trouble);
}

/* failure is the store's, or NULL. */
static void log_outcome(const struct inquiry *inquiry, const GError *failure)
{
    static const char *const troubles[] = {
        [ERRAND_RECENT] = "records lack %s's final states for now",
        [ERRAND_OPEN] = "cannot ask %s about open runs for now",
        [ERRAND_WINDOW] = "cannot compare a period with %s for now",
        [ERRAND_UNLISTED] = "cannot compare a period with %s for now",
    };
    const struct hub *hub = inquiry->accountant->hub;
    const struct errand *errand = inquiry->errand;
    const GError *error = errand->error ?: failure;
    g_autofree char *trouble = g_strdup_printf(troubles[errand->kind], errand->manager->title);
    /* A failing store has its own line. */
    if (!error)
        log_recovered(trouble);
    else if (!hub->stopping && writer_failed_at(hub->writer) < inquiry->begun)
        log_once(trouble, "%s: %s", trouble, error->message);
    if (!error && !hub->stopping)
        log_incomplete(errand);
    if (!error && errand->kind == ERRAND_WINDOW && errand->news)
        log_info("comparing with %s has added or mended %u %s", errand->manager->title,
                 errand->news, errand->news == 1 ? "run" : "runs");
}

static void end_errand(struct inquiry *inquiry, const GError *failure)
{
    bool idle = !inquiry->errand;
    if (!idle) {
        log_outcome(inquiry, failure);
        agenda_conclude(&inquiry->agenda, inquiry->errand, !failure);
        g_clear_pointer(&inquiry->errand, errand_free);
    }
    evtimer_del(inquiry->renewal);
    inquiry->busy = false;
    inquiry->agenda.resumed |= !inquiry->has_turn;
    loop_arm(inquiry->timer, inquiry->has_turn && !failure
                                 ? agenda_wait(&inquiry->agenda, idle)
                                 : inquiry->accountant->hub->options->hub.ask_every);
}

static bool store_some(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct inquiry *inquiry = data;
    inquiry->stored = agenda_store(&inquiry->agenda, store, inquiry->errand);
    return true;
}

static void store_more(void *data, const GError *error)
{
    static const struct chore_type type = { store_some, store_more };
    struct inquiry *inquiry = data;
    struct hub *hub = inquiry->accountant->hub;
    if (error || hub->stopping || inquiry->stored)
        end_errand(inquiry, error);
    else
        writer_submit(hub->writer, &type, inquiry);
}

static void ask(void *question)
{
    errand_ask(((struct question *)question)->errand);
}

static void answered(void *data)
{
    struct question *question = data;
    question->inquiry->errand = g_steal_pointer(&question->errand);
    store_more(question->inquiry, NULL);
}

static void question_free(void *question)
{
    errand_free(((struct question *)question)->errand);
    g_free(question);
}

static bool take_turn(store_t *store, const struct inquiry *inquiry)
{
    const struct hub *hub = inquiry->accountant->hub;
    return store_take_turn(store, inquiry->agenda.manager->name, hub->name,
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

static bool plan(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct inquiry *inquiry = data;
    /* A hub that cannot ask must not keep the turn from one that can. */
    inquiry->has_turn = has_commands(inquiry->agenda.manager) && take_turn(store, inquiry);
    inquiry->errand = inquiry->has_turn ? agenda_plan(&inquiry->agenda, store) : NULL;
    return true;
}

static void planned(void *data, const GError *error)
{
    static const struct task_type type = { ask, answered, question_free };
    struct inquiry *inquiry = data;
    const struct hub *hub = inquiry->accountant->hub;
    if (error || hub->stopping || !inquiry->errand) {
        g_clear_pointer(&inquiry->errand, errand_free);
        end_errand(inquiry, error);
        return;
    }
    inquiry->stored = false;
    loop_arm(inquiry->renewal, hub->options->hub.ask_every);
    if (inquiry->errand->kind == ERRAND_UNLISTED) {
        store_more(inquiry, NULL);
        return;
    }
    struct question *question = g_new(struct question, 1);
    *question = (struct question){ inquiry, g_steal_pointer(&inquiry->errand) };
    workers_submit(inquiry->accountant->workers, &type, question);
}

static void begin_errand(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    static const struct chore_type type = { plan, planned };
    struct inquiry *inquiry = data;
    if (inquiry->accountant->hub->stopping)
        return;
    inquiry->begun = clock_steady();
    inquiry->busy = true;
    writer_submit(inquiry->accountant->hub->writer, &type, inquiry);
}

void accountant_wake(struct accountant *accountant)
{
    for (unsigned i = 0; accountant && i < accountant->inquiries->len; i++)
        ((struct inquiry *)accountant->inquiries->pdata[i])->woken = true;
}

/* Only the loop's own thread may touch a timer. */
static void on_alarm(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct accountant *accountant = data;
    for (unsigned i = 0; i < accountant->inquiries->len; i++) {
        struct inquiry *inquiry = accountant->inquiries->pdata[i];
        if (!inquiry->busy && atomic_exchange(&inquiry->woken, false))
            loop_arm(inquiry->timer, 0);
    }
    loop_arm(accountant->alarm, WAKE_SECONDS);
}

static void inquiry_free(void *data)
{
    struct inquiry *inquiry = data;
    event_free(inquiry->timer);
    event_free(inquiry->renewal);
    g_free(inquiry);
}

struct accountant *accountant_start(struct hub *hub)
{
    struct accountant *accountant = g_new(struct accountant, 1);
    *accountant = (struct accountant){ hub, workers_new(hub->base),
                                       g_ptr_array_new_with_free_func(inquiry_free),
                                       evtimer_new(hub->base, on_alarm, accountant) };
    for (const struct manager *const *manager = managers; *manager; manager++) {
        if (!(*manager)->accounting || hub->options->no_scheduler_commands)
            continue;
        struct inquiry *inquiry = g_new0(struct inquiry, 1);
        inquiry->accountant = accountant;
        inquiry->timer = evtimer_new(hub->base, begin_errand, inquiry);
        inquiry->renewal = evtimer_new(hub->base, on_renewal, inquiry);
        agenda_init(&inquiry->agenda, *manager, hub->options);
        g_ptr_array_add(accountant->inquiries, inquiry);
        loop_arm(inquiry->timer, 0);
    }
    loop_arm(accountant->alarm, WAKE_SECONDS);
    return accountant;
}

void accountant_stop(struct accountant *accountant)
{
    child_cancel_all();
    g_clear_pointer(&accountant->workers, workers_free);
}

void accountant_free(struct accountant *accountant)
{
    event_free(accountant->alarm);
    g_ptr_array_unref(accountant->inquiries);
    g_free(accountant);
}
