#include "agent/routes.h"

#include <string.h>
#include <unistd.h>

#include "agent/system_accounts.h"
#include "format/compat/ceems.h"
#include "format/compat/dcgm.h"
#include "format/compat/mesos.h"
#include "format/compat/yarn.h"
#include "format/json.h"
#include "format/prometheus.h"
#include "format/user_view.h"
#include "net/address.h"
#include "node/jobs/tracker.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/number.h"
#include "util/text.h"

#define MESOS_SNAPSHOT "/metrics/snapshot"
#define YARN_RESOURCES "/ws/v1/node/resources/"
#define YARN_GPUS YARN_RESOURCES "yarn.io%2Fgpu"

struct sample {
    const struct snapshot *snapshot;
    const struct tracker *tracker;
    double uptime;
};

static void write_metrics(const struct sample *sample, GString *out)
{
    export_prometheus(sample->snapshot, out);
    if (tracker_site(sample->tracker)->ceems)
        export_ceems(sample->snapshot, sample->tracker, out);
    if (tracker_site(sample->tracker)->dcgm)
        export_dcgm(sample->snapshot, out);
}

static void write_json(const struct sample *sample, GString *out)
{
    export_json(sample->snapshot, out);
}

static void write_mesos_snapshot(const struct sample *sample, GString *out)
{
    export_mesos_agent(sample->snapshot, sample->tracker, sample->uptime, out);
}

static void write_mesos_statistics(const struct sample *sample, GString *out)
{
    export_mesos_statistics(sample->snapshot, sample->tracker, out);
}

static void write_mesos_version(const struct sample *sample G_GNUC_UNUSED, GString *out)
{
    export_mesos_version(out);
}

static void write_yarn_gpus(const struct sample *sample, GString *out)
{
    export_yarn_gpus(sample->snapshot, out);
}

static void write_yarn_other(const struct sample *sample G_GNUC_UNUSED, GString *out)
{
    g_string_append(out, "{}\n");
}

static const struct page {
    const char *path, *content_type;
    void (*write)(const struct sample *sample, GString *out);
    bool takes_post; /* collectd's Mesos plugin uses POST */
} pages[] = {
    { "/metrics", PROMETHEUS_CONTENT_TYPE, write_metrics, false },
    { "/api/v1/snapshot", "application/json", write_json, false },
    { MESOS_SNAPSHOT, MESOS_CONTENT_TYPE, write_mesos_snapshot, true },
    { "/monitor/statistics", MESOS_CONTENT_TYPE, write_mesos_statistics, true },
    { "/version", MESOS_CONTENT_TYPE, write_mesos_version, true },
    { YARN_GPUS, YARN_CONTENT_TYPE, write_yarn_gpus, false },
    { YARN_RESOURCES, YARN_CONTENT_TYPE, write_yarn_other, false },
};

/* A page's text, shared by all replies that were made from the same snapshot. */
struct rendering {
    GString *text;
    uint64_t generation;
    unsigned references;
};

struct routes {
    http_server *server;
    sampler *sampler;
    double max_age, started;
    char *token;
    bool is_public;
    struct system_accounts *system_accounts;
    void (*write_more_metrics)(GString *out, void *data);
    void *data;
    struct rendering *latest[G_N_ELEMENTS(pages)];
};

static void rendering_unref(void *data)
{
    struct rendering *rendering = data;
    if (!rendering || --rendering->references > 0)
        return;
    g_string_free(rendering->text, TRUE);
    g_free(rendering);
}

/* Reuses the last buffer unless a slow client is still reading from it. */
static GBytes *render(routes *self, size_t page)
{
    const struct snapshot *snapshot = sampler_snapshot(self->sampler, self->max_age);
    struct rendering *rendering = self->latest[page];
    if (!rendering || rendering->generation != snapshot->generation) {
        if (!rendering || rendering->references > 1) {
            rendering_unref(rendering);
            rendering = self->latest[page] = g_new(struct rendering, 1);
            *rendering = (struct rendering){ .text = g_string_new(NULL), .references = 1 };
        }
        const struct sample sample = { snapshot, sampler_tracker(self->sampler),
                                       clock_steady() - self->started };
        pages[page].write(&sample, g_string_truncate(rendering->text, 0));
        if (pages[page].write == write_metrics && self->write_more_metrics)
            self->write_more_metrics(rendering->text, self->data);
        rendering->generation = snapshot->generation;
    }
    rendering->references++;
    return g_bytes_new_with_free_func(rendering->text->str, rendering->text->len, rendering_unref,
                                      rendering);
}

static GBytes *render_for_user(routes *self, const struct page *page, uid_t uid)
{
    const struct tracker *tracker = sampler_tracker(self->sampler);
    g_autoptr(user_view) view = user_view_new(sampler_snapshot(self->sampler, self->max_age),
                                              tracker_site(tracker)->root, uid);
    GString *text = g_string_new(NULL);
    page->write(&(struct sample){ &view->snapshot, tracker, clock_steady() - self->started }, text);
    return g_string_free_to_bytes(text);
}

/* Checks access, and sends the reply if it refuses. Sets *only_user to the caller's uid if they may
 * see only their own jobs. */
static bool admit(routes *self, struct http_request *request, double *only_user)
{
    if (self->token ? http_request_has_token(request, self->token) : self->is_public)
        return true;
    if (self->token) {
        http_reply_header(request, "WWW-Authenticate", "Bearer");
        http_reply_text(request, 401, "this agent needs its token: Authorization: Bearer TOKEN");
        return false;
    }
    const char *why_not;
    double uid = http_request_local_user(request, &why_not);
    if (!known(uid)) {
        http_reply_text(request, 403,
                        "%s; to answer others than local users, the agent needs --read-token-file "
                        "or --public",
                        why_not);
        return false;
    }
    if (uid != 0 && uid != geteuid() && !system_accounts_include(self->system_accounts, (uid_t)uid))
        *only_user = uid;
    return true;
}

/* The name of a YARN resource is one segment, which may hold an encoded slash. */
static const struct page *find_page(const char *path)
{
    const char *segment = text_after(path, YARN_RESOURCES);
    if (segment && !strchr(segment, '/')) {
        g_autofree char *resource = g_uri_unescape_string(segment, NULL);
        path = g_strcmp0(resource, "yarn.io/gpu") == 0 ? YARN_GPUS : YARN_RESOURCES;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
        if (strcmp(pages[i].path, path) == 0)
            return &pages[i];
    return NULL;
}

static void handle(struct http_request *request, void *data)
{
    routes *self = data;
    const char *path = http_request_path(request);
    const struct page *page = find_page(path);
    enum http_method method = http_request_method(request);
    bool health = strcmp(path, "/healthz") == 0, index = strcmp(path, "/") == 0;
    bool takes_post = page && page->takes_post;
    g_autoptr(GError) error = NULL;
    double only_user = UNKNOWN;
    if (!health && !admit(self, request, &only_user))
        return;
    if (!health && !page) {
        http_reply_text(request, index ? 200 : 404,
                        "jobgauge agent: see /metrics, /api/v1/snapshot and /healthz; as Mesos, "
                        "%s, /monitor/statistics and /version; as YARN, %s",
                        MESOS_SNAPSHOT, YARN_GPUS);
    } else if (method != HTTP_GET && !(method == HTTP_POST && takes_post)) {
        http_reply_header(request, "Allow", takes_post ? "GET, HEAD, POST" : "GET, HEAD");
        http_reply_text(request, 405, "this route takes only GET%s", takes_post ? " and POST" : "");
    } else if (health) {
        http_reply_text(request, 200, "ok");
    } else if (strcmp(path, MESOS_SNAPSHOT) == 0 &&
               !mesos_check_timeout(http_request_parameter(request, "timeout"), &error)) {
        http_reply_text(request, 400, "%s", error->message);
    } else {
        g_autoptr(GBytes) body = known(only_user) ? render_for_user(self, page, (uid_t)only_user)
                                                  : render(self, page - pages);
        http_reply(request, 200, page->content_type, body);
    }
}

routes *routes_new(struct event_base *base, const struct options *options, sampler *source,
                   GError **error)
{
    const struct http_server_config config = {
        .listen = options->listen,
        .tls_cert = options->tls_cert,
        .tls_key = options->tls_key,
        .max_connections = 256,
        .max_body = 4 << 10,
        .body_budget = 1 << 20,
        .reply_budget = 128 << 20,
        .idle_seconds = 30,
        .request_seconds = 30,
    };
    g_autoptr(routes) self = g_new0(routes, 1);
    self->sampler = source;
    self->max_age = options->max_age;
    self->started = clock_steady();
    self->is_public = options->access.is_public;
    self->system_accounts = system_accounts_new();
    if (options->read_token_file &&
        !(self->token = http_token_load(options->read_token_file, error)))
        return NULL; // NOLINT(clang-analyzer-unix.Malloc): the analyzer does not see g_autoptr
    self->server = http_server_new(base, &config, handle, self, error);
    /* This is only a warning, because jobs' records are lost while the agent is down. */
    if (self->server && !self->token && !self->is_public && !address_is_loopback(options->listen))
        log_warning("at %s only local users on loopback are answered; for others, set "
                    "--read-token-file or --public",
                    options->listen);
    return self->server ? g_steal_pointer(&self) : NULL;
}

void routes_free(routes *self)
{
    g_clear_pointer(&self->server, http_server_free);
    for (size_t page = 0; page < G_N_ELEMENTS(pages); page++)
        rendering_unref(self->latest[page]);
    system_accounts_free(self->system_accounts);
    g_free(self->token);
    g_free(self);
}

void routes_extend_metrics(routes *self, void (*write)(GString *out, void *data), void *data)
{
    self->write_more_metrics = write;
    self->data = data;
}

const char *routes_url(const routes *self)
{
    return http_server_url(self->server);
}

void routes_write_sample(sampler *source, GString *out)
{
    const struct sample sample = { sampler_snapshot(source, 0), sampler_tracker(source), 0 };
    (strcmp(tracker_options(sample.tracker)->format, "json") == 0 ? write_json
                                                                  : write_metrics)(&sample, out);
}
