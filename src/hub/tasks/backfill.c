#include "hub/tasks/backfill.h"

#include "hub/writer.h"
#include "store/migration/backfill.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"

#define HEAD_START_SECONDS 1
/* It works and pauses for this long in turn, so a batch waits no longer than this for the
 * writer. */
#define SLICE_SECONDS 0.1
#define RETRY_SECONDS 30

struct backfill_task {
    struct hub *hub;
    struct event *timer;
    bool busy, was_due, is_due, failed;
};

static bool backfill(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct backfill_task *self = data;
    if (backfill_is_due(store)) {
        self->was_due = true;
        backfill_some(store, SLICE_SECONDS);
    }
    self->is_due = backfill_is_due(store);
    return true;
}

static void on_backfilled(void *data, const GError *error)
{
    struct backfill_task *self = data;
    self->busy = false;
    self->failed = error != NULL;
    if (error && self->was_due)
        log_once("backfill", "cannot go on with updating older records for now: %s",
                 error->message);
    else if (!error && !self->is_due && self->was_due)
        log_info("the records of an earlier release are all updated");
    if (error || self->is_due)
        loop_arm(self->timer, error ? RETRY_SECONDS : SLICE_SECONDS);
}

static void work_a_slice(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    static const struct store_task_type type = { backfill, on_backfilled };
    struct backfill_task *self = data;
    event_del(self->timer);
    self->busy = !self->hub->stopping;
    if (self->busy)
        writer_submit(self->hub->writer, &type, self);
}

struct backfill_task *backfill_task_start(struct hub *hub)
{
    struct backfill_task *self = g_new0(struct backfill_task, 1);
    self->hub = hub;
    self->timer = evtimer_new(hub->base, work_a_slice, self);
    double end = clock_steady() + HEAD_START_SECONDS;
    do {
        work_a_slice(-1, 0, self);
        while (self->busy)
            event_base_loop(hub->base, EVLOOP_ONCE);
    } while (self->is_due && !self->failed && clock_steady() < end);
    if (self->is_due)
        log_info("updating the records of an earlier release in the background, newest first");
    return self;
}

void backfill_task_free(struct backfill_task *backfill)
{
    event_free(backfill->timer);
    g_free(backfill);
}
