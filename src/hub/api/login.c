/* Logs browsers in. A command that can prove its user asks for a link, and a browser trades that
 * link for a session. */
#include "hub/api/routes.h"

#include <string.h>

#include "hub/api/dispatch.h"
#include "hub/auth/access.h"
#include "hub/auth/roles.h"
#include "store/secrets.h"
#include "util/error.h"
#include "util/number.h"

#define LINKS_A_MINUTE 30
#define LINKS_OF_USER 50
#define SESSIONS_OF_USER 50

bool route_me(struct call *call, GError **error G_GNUC_UNUSED)
{
    const struct scope *scope = &call->scope;
    json_t *accounts = json_array();
    for (char **account = scope->accounts; account && *account; account++)
        json_array_append_new(accounts, json_text(*account));
    const char *role = call->viewer == VIEWER_PUBLIC ? "public"
                       : scope->all                  ? "admin"
                       : json_array_size(accounts)   ? "lead"
                                                     : "user";
    return call_answer(call, json_pack("{sosssosbso}", "user", json_text(scope->user), "role", role,
                                       "accounts", accounts, "can_log_out",
                                       call->viewer == VIEWER_BY_SESSION, "banner",
                                       json_text(call->hub->options->hub.banner)));
}

bool route_check_login(struct call *call, GError **error)
{
    struct access *access = call->hub->access;
    /* A session that could make links would never end. */
    if (call->viewer == VIEWER_BY_SESSION || call->viewer == VIEWER_BY_PROXY)
        return access_demand(access, call, "a link needs MUNGE or a token", error);
    return !access_has_sessions(access) ||
           access_pace(access, call, "links", LINKS_A_MINUTE, error);
}

static bool has_room_for_link(struct call *call, GError **error)
{
    if (!(secrets_count(call->store, SECRET_LINK, call->scope.user) >= LINKS_OF_USER))
        return true;
    call->status = 429;
    call->retry_seconds = call->hub->options->access.link_lifetime;
    return fail_with(error, "the limit is %d unused links; use one, or wait for one to expire",
                     LINKS_OF_USER);
}

bool route_login(struct call *call, GError **error)
{
    const struct access_options *options = &call->hub->options->access;
    g_autofree char *path = NULL;
    double expires = UNKNOWN;
    if (access_has_sessions(call->hub->access)) {
        if (!has_room_for_link(call, error))
            return false;
        expires = fmin(call->store->now + options->link_lifetime,
                       secrets_token_end(call->store, call->grant));
        g_auto(secret_t)
            link = { g_strdup(call->grant), g_strdup(call->scope.user),
                     .sees_all = call->granted_all, .expires = expires, .uid = call->scope.uid };
        g_autofree char *code = secrets_add(call->store, SECRET_LINK, &link);
        path = g_strconcat("login?code=", code, NULL);
    }
    return call_answer(call,
                       json_pack("{sosssoso}", "base", json_text(options->browser_url), "path",
                                 path ?: "", "user", json_text(path ? call->scope.user : NULL),
                                 "seconds", json_measure(round(expires - call->store->now))));
}

/* With no Path, the cookie goes only to the link's directory, not to a proxy's other services. */
static void set_cookie(struct call *call, const char *session, double seconds)
{
    const struct options *options = call->hub->options;
    bool secure = g_str_has_prefix(
        options->access.browser_url ?: http_server_url(call->hub->server), "https:");
    call->cookie = g_strdup_printf(SESSION_COOKIE "=%s; Max-Age=%.0f; HttpOnly; SameSite=Lax%s",
                                   session, seconds, secure ? "; Secure" : "");
}

static bool refuse_link(struct call *call, GError **error)
{
    if (!access_note_failure(call->hub->access, call, SECRET_LINK, error))
        return false;
    call->status = 403;
    call->page = "/web/used_link.html";
    return fail_with(error, "this link is used up or has expired");
}

/* On a reader, so that neither wrong links nor a slow directory server hold up the one writer. */
static bool check_link(struct call *call, GError **error)
{
    g_auto(secret_t) secret = { 0 };
    g_autoptr(GError) cause = NULL;
    if (!secrets_find(call->store, SECRET_LINK, call_text(call, "code") ?: "", &secret))
        return refuse_link(call, error);
    if (roles_check_holder(&secret, &cause))
        return true;
    return error_is(cause, ERROR_NOT_FOUND) ? refuse_link(call, error)
                                            : fail_with(error, "%s", cause->message);
}

static bool offer_link(struct call *call, GError **error)
{
    if (!check_link(call, error))
        return false;
    call->page = "/web/sign_in.html";
    return true;
}

static void end_sessions(const struct call *call)
{
    for (char **session = call->credentials.sessions; *session; session++) {
        g_auto(secret_t) secret = { 0 };
        secrets_take(call->store, SECRET_SESSION, *session, &secret);
    }
}

static bool use_link(struct call *call, GError **error)
{
    g_auto(secret_t) secret = { 0 };
    if (!secrets_take(call->store, SECRET_LINK, call_text(call, "code") ?: "", &secret))
        return refuse_link(call, error);
    /* Once the browser has the new cookie, Sign out could no longer name the old session. */
    end_sessions(call);
    /* A refusal would lock out a user who has no way to end the sessions of lost browsers. */
    secrets_keep_newest(call->store, SECRET_SESSION, secret.user, SESSIONS_OF_USER - 1);
    secret.expires = fmin(call->store->now + call->hub->options->access.session_lifetime,
                          secrets_token_end(call->store, secret.grant));
    g_autofree char *session = secrets_add(call->store, SECRET_SESSION, &secret);
    set_cookie(call, session, secret.expires - call->store->now);
    call->status = 303;
    call->location = "./";
    return true;
}

/* Mail scanners and chat previews pose as browsers or call themselves bots, and tools such as curl
 * do neither. A real browser vouches for a click, but only over HTTPS or on localhost. */
static bool may_only_be_looking(const struct http_request *request)
{
    if (http_request_method(request) == HTTP_POST)
        return false;
    if (http_request_is_head(request) || http_request_header(request, "Sec-Purpose") ||
        http_request_header(request, "Purpose"))
        return true;
    if (http_request_header(request, "Sec-Fetch-User"))
        return false;
    g_autofree char *agent = g_ascii_strdown(http_request_header(request, "User-Agent") ?: "", -1);
    return strstr(agent, "mozilla") || strstr(agent, "bot") ||
           strstr(http_request_header(request, "Accept") ?: "", "text/html");
}

/* Whoever may only be looking gets a page whose script posts the link. */
void route_link(struct hub *hub, struct http_request *request)
{
    static const struct route offer = { .audience = FOR_ANYBODY, .read = offer_link };
    static const struct route use = { .audience = FOR_ANYBODY,
                                      .read = check_link,
                                      .write = use_link };
    dispatch_call(hub, request, may_only_be_looking(request) ? &offer : &use, NULL);
}

bool route_logout(struct call *call, GError **error G_GNUC_UNUSED)
{
    end_sessions(call);
    call->status = 204;
    return true;
}
