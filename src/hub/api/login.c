/* Logs browsers in. A command that can prove its user asks for a link, and a browser trades that
 * link for a session. */
#include "hub/api/routes.h"

#include <string.h>

#include "hub/auth/access.h"
#include "hub/auth/roles.h"
#include "store/secrets.h"
#include "util/error.h"
#include "util/number.h"

#define LINKS_A_MINUTE 30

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
    return call_answer(call, json_pack("{sosssosb}", "user", json_text(scope->user), "role", role,
                                       "accounts", accounts, "can_log_out",
                                       call->viewer == VIEWER_BY_SESSION));
}

bool route_login(struct call *call, GError **error)
{
    const struct access_options *options = &call->hub->options->access;
    /* A session that could make links would never end. */
    if (call->viewer == VIEWER_BY_SESSION || call->viewer == VIEWER_BY_PROXY)
        return access_demand(call->hub->access, call, "a link needs MUNGE or a token", error);
    g_autofree char *path = NULL;
    double expires = UNKNOWN;
    if (access_has_sessions(call->hub->access)) {
        if (!access_pace(call->hub->access, call, "links", LINKS_A_MINUTE, error))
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
    call->status = 403;
    call->refusal_page = "/web/used_link.html";
    return fail_with(error, "this link is used up or has expired");
}

/* On a reader, so that a slow directory server does not hold up the one writer. */
bool route_check_link(struct call *call, GError **error)
{
    g_auto(secret_t) secret = { 0 };
    g_autoptr(GError) cause = NULL;
    if (!secrets_find(call->store, SECRET_LINK, call_text(call, "code") ?: "", &secret) ||
        roles_check_holder(&secret, &cause))
        return true;
    return error_is(cause, ERROR_NOT_FOUND) ? refuse_link(call, error)
                                            : fail_with(error, "%s", cause->message);
}

bool route_link(struct call *call, GError **error)
{
    struct access *access = call->hub->access;
    g_auto(secret_t) secret = { 0 };
    if (!access_may_try(access, call, SECRET_LINK, error))
        return false;
    if (!secrets_take(call->store, SECRET_LINK, call_text(call, "code") ?: "", &secret)) {
        access_note_failure(access, call, SECRET_LINK);
        return refuse_link(call, error);
    }
    secret.expires = fmin(call->store->now + call->hub->options->access.session_lifetime,
                          secrets_token_end(call->store, secret.grant));
    g_autofree char *session = secrets_add(call->store, SECRET_SESSION, &secret);
    set_cookie(call, session, secret.expires - call->store->now);
    call->status = 303;
    call->location = "./";
    return true;
}

bool route_logout(struct call *call, GError **error G_GNUC_UNUSED)
{
    g_auto(secret_t) secret = { 0 };
    if (call->credentials.session)
        secrets_take(call->store, SECRET_SESSION, call->credentials.session, &secret);
    call->status = 204;
    return true;
}
