#include "agent/routes.h"

#include <string.h>

#include "export/json.h"
#include "export/prometheus.h"
#include "probe/tracker.h"

static const struct page {
    const char *path, *content_type;
    void (*write)(const struct snapshot *snapshot, GString *out);
} pages[] = {
    { "/metrics", PROMETHEUS_CONTENT_TYPE, export_prometheus },
    { "/api/v1/snapshot", "application/json", export_json },
};

/* A page's text, shared by all replies that were made from the same snapshot. */
struct rendering {
    GString *text;
    uint64_t generation;
    unsigned references;
};

struct routes {
    http_server *server;
    probe *probe;
    double max_age;
    char *token;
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
    const struct snapshot *snapshot = probe_snapshot(self->probe, self->max_age);
    struct rendering *rendering = self->latest[page];
    if (!rendering || rendering->generation != snapshot->generation) {
        if (!rendering || rendering->references > 1) {
            rendering_unref(rendering);
            rendering = self->latest[page] = g_new(struct rendering, 1);
            *rendering = (struct rendering){ .text = g_string_new(NULL), .references = 1 };
        }
        pages[page].write(snapshot, g_string_truncate(rendering->text, 0));
        rendering->generation = snapshot->generation;
    }
    rendering->references++;
    return g_bytes_new_with_free_func(rendering->text->str, rendering->text->len, rendering_unref,
                                      rendering);
}

static void handle(struct http_request *request, void *data)
{
    routes *self = data;
    const char *path = http_request_path(request);
    size_t page = 0;
    while (page < G_N_ELEMENTS(pages) && strcmp(pages[page].path, path) != 0)
        page++;
    bool health = strcmp(path, "/healthz") == 0, index = strcmp(path, "/") == 0;
    if (!health && self->token && !http_request_has_token(request, self->token)) {
        http_reply_header(request, "WWW-Authenticate", "Bearer");
        http_reply_text(request, 401, "this agent needs its token: Authorization: Bearer TOKEN");
    } else if (!health && page == G_N_ELEMENTS(pages)) {
        http_reply_text(request, index ? 200 : 404,
                        "jobgauge agent: see /metrics, /api/v1/snapshot and /healthz");
    } else if (http_request_method(request) != HTTP_GET) {
        http_reply_header(request, "Allow", "GET, HEAD");
        http_reply_text(request, 405, "this route takes only GET");
    } else if (health) {
        http_reply_text(request, 200, "ok");
    } else {
        g_autoptr(GBytes) body = render(self, page);
        http_reply(request, 200, pages[page].content_type, body);
    }
}

routes *routes_new(struct event_base *base, const struct options *options, probe *source,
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
    self->probe = source;
    self->max_age = options->max_age;
    if (options->read_token_file &&
        !(self->token = http_token_load(options->read_token_file, error)))
        return NULL;
    self->server = http_server_new(base, &config, handle, self, error);
    return self->server ? g_steal_pointer(&self) : NULL;
}

void routes_free(routes *self)
{
    g_clear_pointer(&self->server, http_server_free);
    for (size_t page = 0; page < G_N_ELEMENTS(pages); page++)
        rendering_unref(self->latest[page]);
    g_free(self->token);
    g_free(self);
}

const char *routes_url(const routes *self)
{
    return http_server_url(self->server);
}

void routes_write_sample(probe *source, GString *out)
{
    bool json = strcmp(probe_tracker(source)->options->format, "json") == 0;
    (json ? export_json : export_prometheus)(probe_snapshot(source, 0), out);
}
