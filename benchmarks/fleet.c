/* A fleet of made-up nodes, each with its own connection, that send as agents do.
 *
 * Samples from --start up to the present go out as fast as they are taken, and later ones on time,
 * until --end or SIGTERM. A line of JSON with the truth so far is printed when all nodes have
 * caught up with the present, and another at the end. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fleet_node.h"
#include "format/wire/batch.h"
#include "net/http/client.h"
#include "net/http/server.h"
#include "store/series/tsdb.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/loop.h"

/* As in agent/uplink/uplink.c. */
#define BATCH_SIZE ((size_t)512 << 10)
#define POST_SECONDS 30
#define FIRST_WAIT_SECONDS 0.2
#define LONGEST_WAIT_SECONDS 15

#define SPOOL_SIZE (BATCH_SIZE + (64 << 10))
#define VALUES_IN_REQUEST 2000 /* as a Prometheus sends them */

struct sender {
    struct fleet_node *node;
    double next; /* the time of its next sample */
    bool caught_up, done;
    struct event *timer;
    GPtrArray *hubs;
    unsigned hub, failures;
    uint64_t boot;
    GBytes *batch;
    char *spool;
};

static struct {
    int nodes;
    char **urls, *token_file, *spool_folder;
    struct storage_options storage;
    double start, end;
    gboolean end_jobs;
    struct fleet_plan plan;

    struct event_base *base;
    char *bearer, *spools;
    int spool_fd;
    tsdb_t *tsdb;
    double values_sent, began;
    int behind, unfinished;
    uint64_t batches, bytes, retries;
} fleet = { .nodes = 10, .end = INFINITY, .plan = { .interval = 30, .job_length = 7200 } };

static void check(const GError *error)
{
    if (error)
        exit(error_report(error));
}

static void fail_on(const char *path)
{
    perror(path);
    exit(1);
}

static void flush_values(void)
{
    g_autoptr(GError) error = NULL;
    if (fleet.tsdb)
        tsdb_flush(fleet.tsdb, &error);
    check(error);
    fleet.values_sent = fleet.plan.truth.values;
}

static void print_truth(void)
{
    const struct truth *truth = &fleet.plan.truth;
    flush_values();
    printf("{\"seconds\": %.3f, \"batches\": %" PRIu64 ", \"bytes\": %" PRIu64
           ", \"retries\": %" PRIu64 ", \"jobs\": %.0f, \"samples\": %.0f, \"values\": %.0f, "
           "\"cpu_seconds\": %.3f, \"cpu_held_seconds\": %.3f, \"gpu_held_seconds\": %.3f}\n",
           clock_steady() - fleet.began, fleet.batches, fleet.bytes, fleet.retries, truth->jobs,
           truth->samples, truth->values, truth->cpu_seconds, truth->cpu_held_seconds,
           truth->gpu_held_seconds);
    fflush(stdout);
}

static void add_readings(struct tsdb_owner owner, const GArray *readings, double time)
{
    for (unsigned i = 0; i < readings->len; i++)
        tsdb_add(fleet.tsdb, &owner, &g_array_index(readings, struct reading, i), time);
}

static void add_values(const struct message *message, void *data G_GNUC_UNUSED)
{
    double time = message->values[MESSAGE_TIME];
    add_readings((struct tsdb_owner){ .node = message->node }, message->readings, time);
    for (unsigned i = 0; i < message->usages->len; i++) {
        const struct job_usage *usage = message->usages->pdata[i];
        add_readings(
            (struct tsdb_owner){ message->node, usage->key, usage->scheduler, usage->identity.id },
            usage->readings, time);
    }
}

struct packing {
    struct sender *sender;
    GString *frames;
};

static void add_frame(const struct message *message, void *data)
{
    struct packing *packing = data;
    packing->sender->boot = message->boot;
    frame_append(packing->frames, message);
}

static bool is_due(const struct sender *self)
{
    return !self->done && self->next <= clock_wall();
}

static void step(struct sender *self, fleet_sink *sink, void *data)
{
    self->done = self->next + fleet.plan.interval > fleet.end;
    fleet_node_step(self->node, self->next, self->done && fleet.end_jobs, sink, data);
    self->next += fleet.plan.interval;
}

static void pack(struct sender *self)
{
    struct packing packing = { self, g_string_sized_new(8192) };
    do
        step(self, add_frame, &packing);
    while (self->spool && is_due(self) && packing.frames->len < BATCH_SIZE);
    size_t size = packing.frames->len;
    if (!self->spool) {
        self->batch = g_string_free_to_bytes(packing.frames);
        return;
    }
    if (pwrite(fleet.spool_fd, packing.frames->str, size, self->spool - fleet.spools) !=
        (ssize_t)size)
        fail_on(fleet.spool_folder);
    self->batch = g_bytes_new_static(self->spool, size);
    g_string_free(packing.frames, TRUE);
}

static void wait_for_next(struct sender *self)
{
    if (!self->caught_up && !is_due(self)) {
        self->caught_up = true;
        if (--fleet.behind == 0)
            print_truth();
    }
    if (!self->done)
        loop_arm(self->timer, fmax(self->next - clock_wall(), 0));
    else if (--fleet.unfinished == 0)
        event_base_loopbreak(fleet.base);
}

static void on_answer(const struct http_answer *answer, void *data)
{
    struct sender *self = data;
    if (answer->status == 204) {
        fleet.batches++;
        fleet.bytes += g_bytes_get_size(self->batch);
        g_clear_pointer(&self->batch, g_bytes_unref);
        self->failures = 0;
        wait_for_next(self);
        return;
    }
    if (answer->status / 100 == 4 && answer->status != 408) {
        fprintf(stderr, "the hub refuses a batch with status %d\n", answer->status);
        exit(1);
    }
    fleet.retries++;
    self->hub = (self->hub + 1) % self->hubs->len;
    self->failures++;
    int rounds = (int)MIN(self->failures / self->hubs->len, 20U);
    double wait = fmin(ldexp(FIRST_WAIT_SECONDS, rounds - 1), LONGEST_WAIT_SECONDS);
    loop_arm(self->timer,
             self->failures % self->hubs->len ? 0 : wait * g_random_double_range(0.5, 1));
}

static void send_next(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    struct sender *self = data;
    if (fleet.tsdb) {
        step(self, add_values, NULL);
        if (fleet.plan.truth.values - fleet.values_sent >= VALUES_IN_REQUEST)
            flush_values();
        wait_for_next(self);
        return;
    }
    if (!self->batch)
        pack(self);
    char clock[64];
    snprintf(clock, sizeof clock, "%" PRIx64 " %.6f", self->boot, clock_wall());
    const char *headers[] = {
        "Authorization", fleet.bearer, "Content-Type", BATCH_CONTENT_TYPE, CLOCK_HEADER, clock, NULL
    };
    const struct http_call call = {
        INGEST_PATH, headers, self->batch, POST_SECONDS, on_answer, self
    };
    http_client_call(self->hubs->pdata[self->hub], &call);
}

/* In a file, since the backlog of a large fleet is gigabytes. */
static void map_spools(void)
{
    g_autofree char *path = g_build_filename(fleet.spool_folder, "spools-XXXXXX", NULL);
    size_t size = (size_t)fleet.nodes * SPOOL_SIZE;
    int fd = fleet.spool_fd = g_mkstemp(path);
    if (fd < 0 || unlink(path) != 0 || ftruncate(fd, (off_t)size) != 0 ||
        (fleet.spools = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
        fail_on(path);
}

static void set_up(struct sender *self, unsigned number)
{
    self->node = fleet_node_new(number, &fleet.plan);
    self->next = fleet.start + fleet.plan.interval * number / fleet.nodes;
    self->timer = evtimer_new(fleet.base, send_next, self);
    self->hubs = g_ptr_array_new_with_free_func((GDestroyNotify)http_client_free);
    for (char **url = fleet.urls; url && *url; url++) {
        g_autoptr(GError) error = NULL;
        const struct http_client_config config = { .url = *url, .reply_limit = 64 << 10 };
        g_ptr_array_add(self->hubs, http_client_new(fleet.base, &config, &error));
        check(error);
    }
    self->hub = fleet.urls ? number % self->hubs->len : 0;
    self->spool = fleet.spools ? fleet.spools + number * SPOOL_SIZE : NULL;
    if (self->spool && is_due(self))
        pack(self);
}

static void read_options(char **argv)
{
    const GOptionEntry entries[] = {
        { "nodes", 0, 0, G_OPTION_ARG_INT, &fleet.nodes, "How many (10)", "N" },
        { "hub", 0, 0, G_OPTION_ARG_STRING_ARRAY, &fleet.urls, "May be repeated", "URL" },
        { "token-file", 0, 0, G_OPTION_ARG_FILENAME, &fleet.token_file, "The agents'", "FILE" },
        { "tsdb", 0, 0, G_OPTION_ARG_STRING, &fleet.storage.tsdb,
          "Send the same values by remote write, in place of a hub", "URL" },
        { "start", 0, 0, G_OPTION_ARG_DOUBLE, &fleet.start, "Of the samples (now)", "UNIXTIME" },
        { "end", 0, 0, G_OPTION_ARG_DOUBLE, &fleet.end, "Of the samples (none)", "UNIXTIME" },
        { "end-jobs", 0, 0, G_OPTION_ARG_NONE, &fleet.end_jobs, "End all jobs at the end", NULL },
        { "interval", 0, 0, G_OPTION_ARG_DOUBLE, &fleet.plan.interval, "Of sampling (30)", "S" },
        { "job-length", 0, 0, G_OPTION_ARG_DOUBLE, &fleet.plan.job_length, "Mean (7200)", "S" },
        { "spool", 0, 0, G_OPTION_ARG_FILENAME, &fleet.spool_folder,
          "Send what is due in large batches, as after an outage, and keep them here", "DIR" },
        { 0 },
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_auto(GStrv) words = g_strdupv(argv);
    g_option_context_add_main_entries(context, entries, NULL);
    fleet.start = clock_wall();
    g_option_context_parse_strv(context, &words, &error);
    check(error);
    if (fleet.nodes < 1 || !(fleet.plan.interval > 0) ||
        (!fleet.storage.tsdb && !(fleet.urls && fleet.token_file)))
        fail_as(&error, ERROR_USAGE, "give --hub and --token-file, or --tsdb; see --help");
    else if (fleet.storage.tsdb)
        fleet.tsdb = tsdb_new(&fleet.storage, "fleet", &error);
    g_autofree char *token = error || fleet.tsdb ? NULL : http_token_load(fleet.token_file, &error);
    check(error);
    fleet.bearer = g_strconcat("Bearer ", token, NULL);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    read_options(argv);
    fleet.base = loop_new();
    fleet.behind = fleet.unfinished = fleet.nodes;
    if (fleet.spool_folder)
        map_spools();
    struct sender *senders = g_new0(struct sender, fleet.nodes);
    for (int i = 0; i < fleet.nodes; i++)
        set_up(&senders[i], i);
    fleet.began = clock_steady();
    for (int i = 0; i < fleet.nodes; i++)
        loop_arm(senders[i].timer, senders[i].batch ? 0 : fmax(senders[i].next - clock_wall(), 0));
    loop_run(fleet.base);
    /* After a signal each node sends up to the present, and ends. A second signal ends that. */
    fleet.end = clock_wall();
    if (fleet.unfinished)
        loop_run(fleet.base);
    print_truth();
    for (int i = 0; i < fleet.nodes; i++) {
        fleet_node_free(senders[i].node);
        g_ptr_array_unref(senders[i].hubs);
        event_free(senders[i].timer);
    }
    g_free(senders);
    return fleet.unfinished != 0;
}
