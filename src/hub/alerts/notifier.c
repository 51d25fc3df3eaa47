#include "hub/alerts/notifier.h"

#include "hub/writer.h"
#include "store/alerts.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/workers.h"

#define POLL_SECONDS 0.5
/* When the store is back, another hub may still have to note what it has delivered. */
#define HOLD_BACK_SECONDS 10
#define LONGEST_WAIT_SECONDS 300
#define GIVE_UP_SECONDS 86400

struct courier {
    struct hub *hub;
    const struct target *target;
    struct workers *workers;
    struct event *timer;
    bool busy;
    struct letter letter;
    GError *failure; /* of the letter's delivery */
    bool outcome_unstored, store_was_away;
};

/* By its attempts too, since a day also passes while the hub is stopped or its clock is wrong. */
static bool has_had_its_day(const store_t *store, const struct letter *letter)
{
    return store->now - letter->raised >= GIVE_UP_SECONDS &&
           letter->attempts >= GIVE_UP_SECONDS / LONGEST_WAIT_SECONDS;
}

static bool store_outcome_or_pick(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct courier *courier = data;
    const struct letter *letter = &courier->letter;
    const char *target = courier->target->name;
    if (!courier->outcome_unstored) {
        if (!courier->store_was_away &&
            store_take_turn(store, target, courier->hub->name, 2 * DELIVERY_SECONDS))
            letters_next(store, target, &courier->letter);
    } else if (courier->failure && !has_had_its_day(store, letter)) {
        letters_put_off(store, target, letter->id,
                        fmin(exp2((double)letter->attempts), LONGEST_WAIT_SECONDS));
    } else {
        if (courier->failure)
            log_warning("giving up on an alert that the %s has not taken in a day: %s", target,
                        letter->body);
        letters_remove(store, target, letter->id);
    }
    return true;
}

static void deliver(void *data)
{
    struct courier *courier = data;
    const struct target *target = courier->target;
    target->deliver(target_setting(target, &courier->hub->options->alert), courier->letter.body,
                    &courier->failure);
}

static void visit_store(struct courier *courier);

static void delivered(void *data)
{
    struct courier *courier = data;
    const char *target = courier->target->name;
    if (courier->failure)
        log_once(target, "alerts wait for the %s, which failed: %s", target,
                 courier->failure->message);
    else
        log_recovered(target);
    courier->outcome_unstored = true;
    visit_store(courier);
}

static void back_from_store(void *data, const GError *error)
{
    static const struct task_type delivery = { deliver, delivered, NULL };
    struct courier *courier = data;
    if (!error && !courier->outcome_unstored && courier->letter.id && !courier->hub->stopping) {
        workers_submit(courier->workers, &delivery, courier);
        return;
    }
    bool go_on = !error && courier->outcome_unstored && !courier->failure;
    /* An outcome that the store did not take is offered again. */
    if (!error || !courier->outcome_unstored) {
        courier->outcome_unstored = false;
        letter_clear(&courier->letter);
        g_clear_error(&courier->failure);
    }
    bool hold_back = !error && courier->store_was_away;
    courier->store_was_away = error != NULL;
    courier->busy = false;
    loop_arm(courier->timer, go_on ? 0 : hold_back ? HOLD_BACK_SECONDS : POLL_SECONDS);
}

static void visit_store(struct courier *courier)
{
    static const struct chore_type type = { store_outcome_or_pick, back_from_store };
    courier->busy = true;
    writer_submit(courier->hub->writer, &type, courier);
}

static void on_timer(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct courier *courier = data;
    if (!courier->hub->stopping)
        visit_store(courier);
}

struct courier *courier_start(struct hub *hub, const struct target *target)
{
    struct courier *courier = g_new(struct courier, 1);
    *courier = (struct courier){ .hub = hub,
                                 .target = target,
                                 .workers = workers_new(hub->base),
                                 .timer = evtimer_new(hub->base, on_timer, courier) };
    loop_arm(courier->timer, 0);
    return courier;
}

bool courier_is_busy(const struct courier *courier)
{
    return courier->busy;
}

void courier_free(struct courier *courier)
{
    workers_free(courier->workers);
    event_free(courier->timer);
    letter_clear(&courier->letter);
    g_clear_error(&courier->failure);
    g_free(courier);
}
