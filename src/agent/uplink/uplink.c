/* A worker runs one uplink task at a time. Meanwhile the loop collects frames for the next task,
 * and posts the batch that the last one fetched. */
#include "agent/uplink/uplink.h"

#include <inttypes.h>
#include <signal.h>

#include "agent/uplink/task.h"
#include "format/wire/batch.h"
#include "net/hub_client.h"
#include "net/spool_place.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/loop.h"
#include "util/number.h"
#include "util/workers.h"

#define REPLY_LIMIT (64 << 10)
#define POST_SECONDS 30
#define FIRST_WAIT_SECONDS 0.2
#define LONGEST_WAIT_SECONDS 15
/* The most bytes of frames that wait in memory while the spool's disk hangs. */
#define BACKLOG_LIMIT (8 << 20)
#define LAST_POST_SECONDS 2
#define LAST_WRITE_SECONDS 5

struct uplink {
    struct event_base *base;
    const struct uplink_options *options;
    uint64_t boot, epoch, sequence;

    struct workers *workers;
    spool *spool; /* NULL while a task has it */
    struct uplink_task *next;
    size_t backlog;
    bool drained; /* the spool had nothing to post when it was last asked */

    GPtrArray *hubs;
    unsigned hub, failures_in_a_row;
    struct parcel posting;
    size_t batch_size;
    struct event *retry;

    struct uplink_figures figures;
    double dropped_here[2];
};

static void proceed(uplink *self);

/* After a failure the next hub is tried at once. When all have failed, the next round waits; the
 * jitter keeps a cluster's agents from coming back to a hub together. */
static void fail_over(uplink *self)
{
    self->figures.up = 0;
    self->figures.failures++;
    self->hub = (self->hub + 1) % self->hubs->len;
    if (++self->failures_in_a_row % self->hubs->len)
        return;
    int rounds = (int)MIN(self->failures_in_a_row / self->hubs->len, 20U);
    double wait = fmin(ldexp(FIRST_WAIT_SECONDS, rounds - 1), LONGEST_WAIT_SECONDS);
    loop_arm(self->retry, wait * g_random_double_range(0.5, 1));
}

/* Logs one line for each hub and kind of failure, until that hub accepts a batch again. */
static void complain(const char *url, const struct http_answer *answer)
{
    g_autofree char *complaint = hub_complaint(answer);
    g_autofree char *key = g_strconcat(answer->status ? "refusing " : "away ", url, NULL);
    bool token = answer->status == 401 || answer->status == 403;
    log_once(key, "cannot send to the hub at %s: %s; %sthe data waits in the spool", url, complaint,
             token ? "--token-file must be a copy of its agent.token; " : "");
}

static void on_taken(uplink *self, const char *url)
{
    g_autofree char *refusing = g_strconcat("refusing ", url, NULL);
    g_autofree char *away = g_strconcat("away ", url, NULL);
    log_recovered(refusing);
    log_recovered(away);
    log_recovered("token");
    if (self->figures.up != 1)
        log_info("sending to the hub at %s", url);
    self->figures.up = 1;
    self->figures.sent_bytes += (double)g_bytes_get_size(self->posting.body);
    self->failures_in_a_row = 0;
    self->batch_size = MIN(2 * self->batch_size, BATCH_SIZE);
    self->next->acknowledged = self->posting.last;
}

/* Halves the batch until the frame that the hub refuses is alone, and then sets that frame
 * aside. */
static void on_never_taken(uplink *self, const char *url, const struct http_answer *answer)
{
    const struct parcel *parcel = &self->posting;
    self->figures.failures++;
    self->batch_size = MIN(g_bytes_get_size(parcel->frames) / 2, BATCH_SIZE);
    if (parcel->count > 1)
        return;
    g_autofree char *complaint = hub_complaint(answer);
    if (frame_kind(g_bytes_get_data(parcel->frames, NULL)) == MESSAGE_SAMPLE)
        log_once("refused-sample", "the hub at %s refuses a sample: %s; it is dropped", url,
                 complaint);
    else
        log_once("refused-ends",
                 "the hub at %s refuses jobs' final records: %s; they stay in the spool, and are "
                 "sent again when the agent next starts",
                 url, complaint);
    self->figures.up = 0;
    self->next->refused = g_bytes_ref(parcel->frames);
    self->next->acknowledged = parcel->last;
}

static void on_answer(const struct http_answer *answer, void *data)
{
    uplink *self = data;
    const char *url = http_client_url(self->hubs->pdata[self->hub]);
    /* The hub answers 204. Any other success may be a proxy's page, and counts as a failure. */
    if (answer->status == 204) {
        on_taken(self, url);
    } else if (answer->status == 400 || answer->status == 413) {
        on_never_taken(self, url, answer);
    } else {
        complain(url, answer);
        fail_over(self);
    }
    parcel_clear(&self->posting);
    proceed(self);
}

static void post(uplink *self)
{
    const struct parcel *parcel = &self->posting;
    char steady[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *clock =
        g_strdup_printf("%" PRIx64 " %s", self->boot,
                        g_ascii_formatd(steady, sizeof steady, "%.6f", clock_steady()));
    const char *encoding = parcel->body == parcel->frames ? NULL : "gzip";
    const char *headers[] = { "Authorization",
                              parcel->bearer,
                              "Content-Type",
                              BATCH_CONTENT_TYPE,
                              "Content-Encoding",
                              encoding,
                              CLOCK_HEADER,
                              clock,
                              NULL };
    const struct http_call call = { INGEST_PATH,  headers,   parcel->body,
                                    POST_SECONDS, on_answer, self };
    http_client_call(self->hubs->pdata[self->hub], &call);
}

static void uplink_task_done(void *data)
{
    struct uplink_task *task = data;
    uplink *self = task->uplink;
    self->spool = g_steal_pointer(&task->spool);
    self->figures.spool = task->figures;
    if (task->token_error) {
        log_once(
            "token",
            "%s; the data waits in the spool until --token-file is a copy of the hub's agent.token",
            task->token_error->message);
        fail_over(self);
    } else if (task->parcel.body) {
        self->posting = task->parcel;
        task->parcel = (struct parcel){ 0 };
        post(self);
    } else if (task->wanted) {
        self->drained = true;
    }
    proceed(self);
}

static void proceed(uplink *self)
{
    static const struct task_type type = { uplink_task_run, uplink_task_done, uplink_task_free };
    struct uplink_task *task = self->next;
    if (!self->spool)
        return;
    self->drained &= !task->frames.head;
    bool fetch = !self->drained && !self->posting.body && !evtimer_pending(self->retry, NULL);
    if (!fetch && !task->frames.head && !task->acknowledged)
        return;
    task->uplink = self;
    task->spool = g_steal_pointer(&self->spool);
    task->wanted = fetch ? self->batch_size : 0;
    task->gzip = self->options->gzip;
    task->token_file = g_strdup(self->options->token_file);
    self->next = g_new0(struct uplink_task, 1);
    self->backlog = 0;
    workers_submit(self->workers, &type, task);
}

static void on_retry(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *self)
{
    proceed(self);
}

static void shed_backlog(uplink *self, enum message_kind kind)
{
    GQueue *frames = &self->next->frames;
    for (GList *link = frames->head, *next; link != frames->tail && self->backlog > BACKLOG_LIMIT;
         link = next) {
        next = link->next;
        if (frame_kind(g_bytes_get_data(link->data, NULL)) != kind)
            continue;
        log_once(kind == MESSAGE_SAMPLE ? "backlog-samples" : "backlog-ends",
                 "writes to the spool are hanging, so the oldest %s are dropped",
                 kind == MESSAGE_SAMPLE ? "samples" : "final records");
        self->dropped_here[kind]++;
        self->backlog -= g_bytes_get_size(link->data);
        g_bytes_unref(link->data);
        g_queue_delete_link(frames, link);
    }
}

void uplink_send(uplink *self, struct message *message)
{
    message->epoch = self->epoch;
    message->sequence = ++self->sequence;
    GString *frame = g_string_new(NULL);
    frame_append(frame, message);
    self->backlog += frame->len;
    g_queue_push_tail(&self->next->frames, g_string_free_to_bytes(frame));
    shed_backlog(self, MESSAGE_SAMPLE);
    shed_backlog(self, MESSAGE_ENDS);
    proceed(self);
}

static void wake(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED,
                 void *data G_GNUC_UNUSED)
{
}

void uplink_finish(uplink *self)
{
    struct event *alarm = evtimer_new(self->base, wake, NULL);
    double start = clock_steady();
    event_del(self->retry);
    proceed(self);
    for (;;) {
        double left =
            start - clock_steady() + (self->spool ? LAST_POST_SECONDS : LAST_WRITE_SECONDS);
        if (left <= 0 || (self->spool && !self->posting.body))
            break;
        loop_arm(alarm, left);
        event_base_loop(self->base, EVLOOP_ONCE);
    }
    event_free(alarm);
}

uplink *uplink_new(struct event_base *base, const struct uplink_options *options, const char *host,
                   uint64_t boot, GError **error)
{
    g_autoptr(GPtrArray) hubs = hub_clients_new(base, options, REPLY_LIMIT, error);
    g_autofree char *place = spool_place(options);
    signal(SIGXFSZ, SIG_IGN);
    spool *files = hubs ? spool_open(place, host, (size_t)options->spool_size, error) : NULL;
    if (!files)
        return NULL;
    uplink *self = g_new(uplink, 1);
    /* Each start draws a new epoch, so no sequence number has to be stored. */
    *self = (uplink){ .base = base,
                      .options = options,
                      .boot = boot,
                      .epoch = spool_draw_epoch(),
                      .workers = workers_new(base),
                      .spool = files,
                      .next = g_new0(struct uplink_task, 1),
                      .hubs = g_steal_pointer(&hubs),
                      .batch_size = BATCH_SIZE,
                      .retry = evtimer_new(base, on_retry, self),
                      .figures = { spool_figures(files), .up = UNKNOWN } };
    return self;
}

void uplink_free(uplink *self)
{
    if (!self)
        return;
    g_ptr_array_unref(self->hubs);
    workers_free(self->workers);
    spool_close(self->spool);
    uplink_task_free(self->next);
    parcel_clear(&self->posting);
    event_free(self->retry);
    g_free(self);
}

struct uplink_figures uplink_figures(const uplink *self)
{
    struct uplink_figures figures = self->figures;
    figures.spool.queued_bytes += (double)self->backlog;
    for (size_t kind = 0; kind < G_N_ELEMENTS(self->dropped_here); kind++)
        figures.spool.dropped[kind] += self->dropped_here[kind];
    return figures;
}
