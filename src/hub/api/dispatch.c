#include "hub/api/dispatch.h"

#include <unistd.h>

#include "hub/auth/access.h"
#include "hub/readers.h"
#include "net/munge.h"
#include "util/error.h"
#include "util/number.h"

#define WAITING_READS_LIMIT 256

static bool admit(struct call *call, GError **error)
{
    struct access *access = call->hub->access;
    enum audience audience = call->route->audience;
    if (audience == FOR_ANYBODY || (audience == FOR_WRITERS && call->credentials.is_agent))
        return true;
    if (!access_identify(access, call, error))
        return false;
    if (audience == FOR_WRITERS && call->viewer != VIEWER_BY_SOCKET &&
        call->viewer != VIEWER_BY_MUNGE && call->viewer != VIEWER_BY_TOKEN)
        return access_demand(access, call,
                             "recording a run needs MUNGE, an API token or the hub's agent.token",
                             error);
    if (call->viewer == VIEWER_UNKNOWN)
        return access_demand(
            access, call,
            call->credentials.is_agent
                ? "the agents' token can write but not read"
                : "say who you are: by MUNGE, by a token, or in a browser with jobgauge login",
            error);
    if (audience != FOR_ADMINS || call->scope.all)
        return true;
    call->status = 403;
    if (call->route->write)
        return fail_with(error, "only admins can have the hub compare a period with the scheduler");
    return fail_with(
        error, "only admins see nodes and the cluster's sums, since they show everybody's jobs");
}

static bool run_reading(store_t *store, void *data, GError **error)
{
    struct call *call = data;
    call->store = store;
    return admit(call, error) && (!call->route->read || call->route->read(call, error));
}

static bool run_writing(store_t *store, void *data, GError **error)
{
    struct call *call = data;
    call->store = store;
    return call->route->write(call, error);
}

static void refuse(const struct call *call, const GError *error)
{
    if (call->status < 400) {
        reply_failure(call->request, error);
        return;
    }
    if (call->refusal_page) {
        reply_file(call->request, call->status, call->refusal_page);
        return;
    }
    /* A client restricts its MUNGE credential to this uid, so that nobody else can replay it. */
    json_t *more =
        call->offers_munge ? json_pack("{sI}", "munge_uid", (json_int_t)geteuid()) : NULL;
    if (call->status == 401)
        http_reply_header(call->request, "WWW-Authenticate",
                          call->offers_munge ? MUNGE_SCHEME ", Bearer" : "Bearer");
    if (call->status == 429)
        http_reply_header(call->request, "Retry-After", "60");
    reply_error_with(call->request, call->status, error->message, more);
}

static void call_free(struct call *call)
{
    struct credentials *given = &call->credentials;
    char *texts[] = { given->peer,    given->path,       given->bearer, given->munge,
                      given->session, given->proxy_user, call->subject, call->scope.user,
                      call->grant,    call->cookie };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(call->scope.accounts);
    g_bytes_unref(call->posted);
    g_free(call);
}

static void answer(void *data, const GError *error)
{
    struct call *call = data;
    g_autoptr(GBytes) body = g_string_free_to_bytes(call->body);
    http_reply_header(call->request, "Cache-Control", "no-store");
    if (!error && call->cookie)
        http_reply_header(call->request, "Set-Cookie", call->cookie);
    if (!error && call->location)
        http_reply_header(call->request, "Location", call->location);
    if (error)
        refuse(call, error);
    else
        http_reply(call->request, call->status, call->content_type, body);
    call_free(call);
}

static bool read_and_note_failure(store_t *store, void *data, GError **error)
{
    bool done = run_reading(store, data, error);
    /* A failed store finds no token. That is not the caller's fault, so answer 503 rather than
     * 401. */
    if (store->db->error)
        ((struct call *)data)->status = 200;
    return done;
}

static void after_reading(void *data, const GError *error)
{
    static const struct store_task_type writing = { run_writing, answer };
    struct call *call = data;
    if (error || !call->route->write)
        answer(call, error);
    else
        writer_submit(call->hub->writer, &writing, call);
}

void dispatch_call(struct hub *hub, struct http_request *request, const struct route *route,
                   const char *encoded)
{
    static const struct store_task_type reading = { read_and_note_failure, after_reading };
    g_autofree char *subject = g_uri_unescape_string(encoded ?: "", NULL);
    if (!subject || !g_utf8_validate(subject, -1, NULL)) {
        reply_error(request, 400, "the path is not percent-encoded UTF-8");
        return;
    }
    if (readers_waiting(hub->readers) >= WAITING_READS_LIMIT) {
        reply_error(request, 503, "the hub has too many queries waiting; try again");
        return;
    }
    struct call *call = g_new(struct call, 1);
    *call = (struct call){ .hub = hub,
                           .request = request,
                           .route = route,
                           .subject = g_steal_pointer(&subject),
                           .posted = route->write ? http_request_body(request) : NULL,
                           .scope.uid = UNKNOWN,
                           .status = 200,
                           .body = g_string_new(NULL),
                           .content_type = "application/json" };
    access_take_credentials(hub->access, call);
    readers_submit(hub->readers, &reading, call);
}
