#include "hub/routes.h"

#include <string.h>

#include "export/mesos.h"
#include "hub/embedded.h"
#include "hub/readers.h"
#include "net/batch.h"
#include "util/text.h"

#define WAITING_READS_LIMIT 256

enum { GET = 1 << HTTP_GET, POST = 1 << HTTP_POST };

static void route_health(struct hub *hub G_GNUC_UNUSED, struct http_request *request)
{
    http_reply_text(request, 200, "ok");
}

static void route_openapi(struct hub *hub G_GNUC_UNUSED, struct http_request *request)
{
    const struct embedded_file *file = embedded_file("src/hub/openapi.json");
    g_autoptr(GBytes) body = g_bytes_new_static(file->bytes, file->size);
    http_reply(request, 200, "application/json", body);
}

static void route_version(struct hub *hub G_GNUC_UNUSED, struct http_request *request)
{
    GString *text = g_string_new(NULL);
    export_mesos_version(text);
    g_autoptr(GBytes) body = g_string_free_to_bytes(text);
    http_reply(request, 200, MESOS_CONTENT_TYPE, body);
}

static const struct route routes[] = {
    { INGEST_PATH, POST, .handle = route_ingest },
    { RUNS_PATH, POST, .handle = route_runs },
    { "/", GET, .handle = route_web },
    { "/web/*", GET, .handle = route_web },
    { "/healthz", GET, .handle = route_health },
    { "/version", GET | POST, .handle = route_version },
    { "/api/v1/openapi.json", GET, .handle = route_openapi },
    { "/api/v1/jobs", GET, .read = route_jobs },
    { "/api/v1/jobs/*", GET, .read = route_job },
    { "/api/v1/jobs/*/series", GET, .read = route_job_series },
    { "/api/v1/usage", GET, .read = route_usage },
    { "/api/v1/nodes", GET, .read = route_nodes },
    { "/api/v1/nodes/*", GET, .read = route_node },
    { "/api/v1/nodes/*/series", GET, .read = route_node_series },
    { "/api/v1/cluster", GET, .read = route_cluster },
    { "/api/v1/cluster/series", GET, .read = route_cluster_series },
    { "/metrics", GET, .read = route_metrics },
    { "/metrics/snapshot", GET | POST, .read = route_mesos },
};

/* Sets *subject, still encoded, if the pattern has a *. */
static bool matches(const char *pattern, const char *path, char **subject)
{
    size_t fixed = strcspn(pattern, "*");
    if (!pattern[fixed] || strncmp(pattern, path, fixed) != 0)
        return strcmp(pattern, path) == 0;
    size_t length = strcspn(path + fixed, "/");
    if (length == 0 || strcmp(pattern + fixed + 1, path + fixed + length) != 0)
        return false;
    *subject = g_strndup(path + fixed, length);
    return true;
}

static bool run_call(store_t *store, void *data, GError **error)
{
    struct call *call = data;
    call->store = store;
    return call->route->read(call, error);
}

static void answer_call(void *data, const GError *error)
{
    struct call *call = data;
    g_autoptr(GBytes) body = g_string_free_to_bytes(call->body);
    if (error)
        reply_failure(call->request, error);
    else
        http_reply(call->request, 200, call->content_type, body);
    g_free(call->subject);
    g_free(call->scope.user);
    g_strfreev(call->scope.accounts);
    g_free(call);
}

static void start_call(struct hub *hub, struct http_request *request, const struct route *route,
                       const char *encoded)
{
    static const struct chore_type type = { run_call, answer_call };
    g_autofree char *subject = g_uri_unescape_string(encoded ?: "", NULL);
    if (!subject || !g_utf8_validate(subject, -1, NULL)) {
        reply_error(request, 400, "the path is not percent-encoded UTF-8");
    } else if (readers_waiting(hub->readers) >= WAITING_READS_LIMIT) {
        reply_error(request, 503, "the hub has too many queries waiting; try again");
    } else {
        struct call *call = g_new(struct call, 1);
        *call = (struct call){ hub,
                               request,
                               route,
                               g_steal_pointer(&subject),
                               { .all = true },
                               .body = g_string_new(NULL),
                               .content_type = "application/json" };
        readers_submit(hub->readers, &type, call);
    }
}

void routes_handle(struct http_request *request, void *data)
{
    struct hub *hub = data;
    g_autofree char *subject = NULL;
    const struct route *route = routes, *end = routes + G_N_ELEMENTS(routes);
    while (route < end && !matches(route->path, http_request_path(request), &subject))
        route++;
    if (route == end) {
        reply_error(request, 404, "no such route; see /api/v1/openapi.json");
    } else if (!(route->methods & 1U << http_request_method(request))) {
        http_reply_header(request, "Allow",
                          route->methods == POST  ? "POST"
                          : route->methods == GET ? "GET, HEAD"
                                                  : "GET, HEAD, POST");
        reply_error(request, 405, "this route does not take that method");
    } else if (hub->stopping) {
        reply_error(request, 503, "the hub is stopping");
    } else if (route->handle) {
        route->handle(hub, request);
    } else {
        start_call(hub, request, route, subject);
    }
}
