#include "hub/tasks/summaries.h"

#include "hub/readers.h"
#include "store/series/outlining.h"
#include "store/series/rollup_queue.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"

/* For the outlines, and again for the rollups. */
#define SLICE_SECONDS 0.1
#define RETRY_SECONDS 5
/* A short failure of a server is logged with the batches that it refuses. */
#define PATIENCE_SECONDS 900

struct summaries_task {
    struct hub *hub;
    struct event *timer;
    bool busy, has_lease, failed;
    double worked;        /* the seconds that the last round took to compute */
    double failing_since; /* on the steady clock, or unknown */
    GPtrArray *outlines, *rollups;
};

static bool prepare(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    struct summaries_task *self = data;
    double begun = clock_steady();
    self->outlines = outlining_prepare(store, begun + SLICE_SECONDS);
    self->rollups = rollup_queue_prepare(store, clock_steady() + SLICE_SECONDS);
    self->worked = clock_steady() - begun;
    return true;
}

static bool store_prepared(store_t *store, void *data, GError **error G_GNUC_UNUSED)
{
    const struct summaries_task *self = data;
    outlining_store(store, self->outlines);
    rollup_queue_store(store, self->rollups);
    return true;
}

static bool has_work(const struct summaries_task *self)
{
    return self->outlines && self->outlines->len + self->rollups->len > 0;
}

static void note_failure(struct summaries_task *self, const GError *error)
{
    self->failed = true;
    self->failing_since = known_or(self->failing_since, clock_steady());
    if (clock_steady() - self->failing_since > PATIENCE_SECONDS)
        log_once("summaries", "cannot outline jobs for now: %s", error->message);
}

static void end_round(void *data, const GError *error)
{
    struct summaries_task *self = data;
    if (error)
        note_failure(self, error);
    if (!self->failed && has_work(self)) {
        self->failing_since = UNKNOWN;
        log_recovered("summaries");
    }
    /* With a backlog it pauses as long as it has worked. Otherwise the next tick is soon enough. */
    if (self->failed || self->worked > SLICE_SECONDS / 10)
        loop_arm(self->timer, self->failed ? RETRY_SECONDS : self->worked);
    g_clear_pointer(&self->outlines, g_ptr_array_unref);
    g_clear_pointer(&self->rollups, g_ptr_array_unref);
    self->busy = false;
}

static void on_prepared(void *data, const GError *error)
{
    static const struct store_task_type type = { store_prepared, end_round };
    struct summaries_task *self = data;
    if (error)
        note_failure(self, error);
    if (has_work(self) && !self->hub->stopping)
        writer_submit(self->hub->writer, &type, self);
    else
        end_round(self, NULL);
}

static void begin_round(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    static const struct store_task_type type = { prepare, on_prepared };
    struct summaries_task *self = data;
    if (!self->has_lease || self->hub->stopping)
        return;
    self->busy = true;
    self->failed = false;
    readers_submit(self->hub->readers, &type, self);
}

void summaries_task_tick(struct summaries_task *self, bool has_lease)
{
    self->has_lease = has_lease;
    if (!self->busy && !evtimer_pending(self->timer, NULL))
        begin_round(-1, 0, self);
}

struct summaries_task *summaries_task_new(struct hub *hub)
{
    struct summaries_task *self = g_new0(struct summaries_task, 1);
    self->hub = hub;
    self->failing_since = UNKNOWN;
    self->timer = evtimer_new(hub->base, begin_round, self);
    return self;
}

void summaries_task_free(struct summaries_task *self)
{
    event_free(self->timer);
    g_free(self);
}
