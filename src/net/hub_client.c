#include "net/hub_client.h"

#include <signal.h>

#include "net/batch.h"
#include "net/http_server.h"
#include "util/error.h"
#include "util/loop.h"
#include "util/text.h"

#define REPLY_LIMIT (64 << 20)
#define COMPLAINT_LIMIT 400
#define GET_SECONDS 30
/* Whoever posts has a report to print, and does that with or without the hub. */
#define POST_SECONDS 5

GPtrArray *hub_clients_new(struct event_base *base, const struct uplink_options *uplink,
                           size_t reply_limit, GError **error)
{
    static char *const local[] = { "127.0.0.1", NULL };
    g_autoptr(GPtrArray) clients = g_ptr_array_new_with_free_func((GDestroyNotify)http_client_free);
    for (char *const *url = uplink_is_set(uplink) ? uplink->urls : local; *url; url++) {
        const struct http_client_config config = { *url, HUB_PORT, uplink->ca, uplink->name,
                                                   reply_limit };
        http_client *client = http_client_new(base, &config, error);
        if (!client) {
            g_prefix_error(error, "--hub: ");
            return NULL;
        }
        g_ptr_array_add(clients, client);
    }
    return g_steal_pointer(&clients);
}

static json_t *parse(GBytes *body)
{
    return json_loadb(g_bytes_get_data(body, NULL) ?: "", g_bytes_get_size(body), 0, NULL);
}

static char *sentence_of(const struct http_answer *answer)
{
    g_autoptr(json_t) reply = parse(answer->body);
    return text_clean(json_get_text(reply, "error"), COMPLAINT_LIMIT);
}

char *hub_complaint(const struct http_answer *answer)
{
    if (!answer->status)
        return g_strdup(answer->error->message);
    g_autofree char *sentence = sentence_of(answer);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(answer->body, &size);
    if (!sentence && size && size < COMPLAINT_LIMIT && *bytes != '<') {
        g_autofree char *text = g_strndup(bytes, size);
        sentence = text_clean(g_strstrip(text), COMPLAINT_LIMIT);
    }
    return sentence ? g_strdup_printf("%s (status %d)", sentence, answer->status)
                    : g_strdup_printf("status %d", answer->status);
}

struct exchange {
    const struct uplink_options *uplink;
    const char *url;
    GError *token_error;

    bool done, conclusive;
    GBytes *body;
    GError *error;
};

static void explain(const struct exchange *exchange, const struct http_answer *answer,
                    GError **error)
{
    g_autofree char *complaint = hub_complaint(answer);
    g_autofree char *sentence = answer->status ? sentence_of(answer) : NULL;
    if (!answer->status)
        fail_with(error, "cannot reach the hub at %s: %s%s", exchange->url, complaint,
                  uplink_is_set(exchange->uplink)
                      ? ""
                      : "; start one with jobgauge serve, or name yours with --hub");
    else if (sentence && (answer->status == 400 || answer->status == 404))
        fail_as(error, answer->status == 400 ? ERROR_USAGE : ERROR_NOT_FOUND, "%s", sentence);
    else if (answer->status == 404)
        fail_with(error, "%s does not answer as a jobgauge hub: %s", exchange->url, complaint);
    else if (answer->status == 401 && exchange->token_error)
        fail_with(error, "the hub at %s needs a token: %s", exchange->url,
                  exchange->token_error->message);
    else
        fail_with(error, "the hub at %s refused: %s", exchange->url, complaint);
}

static void on_answer(const struct http_answer *answer, void *data)
{
    struct exchange *exchange = data;
    exchange->done = true;
    exchange->conclusive = answer->status && answer->status < 500;
    g_clear_error(&exchange->error);
    if (answer->status / 100 == 2)
        exchange->body = g_bytes_ref(answer->body);
    else
        explain(exchange, answer, &exchange->error);
}

static GBytes *ask(event_base *base, const struct uplink_options *uplink, struct http_call call,
                   GError **error)
{
    g_autoptr(GPtrArray) clients = hub_clients_new(base, uplink, REPLY_LIMIT, error);
    if (!clients)
        return NULL;
    /* The settings file may name the agents' token for all commands, which users cannot read. */
    g_autoptr(GError) token_error = NULL;
    g_autofree char *token =
        uplink->token_file ? http_token_load(uplink->token_file, &token_error) : NULL;
    g_autofree char *bearer = token ? g_strconcat("Bearer ", token, NULL) : NULL;
    const char *headers[] = { "Authorization", bearer, "Content-Type",
                              call.body ? BATCH_CONTENT_TYPE : NULL, NULL };
    struct exchange exchange = { .uplink = uplink, .token_error = token_error };
    call.headers = headers;
    call.done = on_answer;
    call.data = &exchange;
    for (unsigned i = 0; i < clients->len && !exchange.conclusive; i++) {
        exchange.url = http_client_url(clients->pdata[i]);
        exchange.done = false;
        http_client_call(clients->pdata[i], &call);
        while (!exchange.done)
            event_base_loop(base, EVLOOP_ONCE);
    }
    if (exchange.error)
        g_propagate_error(error, exchange.error);
    return exchange.body;
}

/* Leaves SIGPIPE as it was, for a command that goes on to print or to start another. */
static GBytes *ask_on_own_loop(const struct options *options, struct http_call call, GError **error)
{
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    event_base *base = loop_new();
    GBytes *body = ask(base, &options->uplink, call, error);
    event_base_free(base);
    sigaction(SIGPIPE, &before, NULL);
    return body;
}

json_t *hub_get(const struct options *options, const char *path_and_query, GError **error)
{
    const struct http_call call = { .path = path_and_query, .deadline = GET_SECONDS };
    g_autoptr(GBytes) body = ask_on_own_loop(options, call, error);
    json_t *reply = body ? parse(body) : NULL;
    if (body && !reply)
        fail_with(error, "the hub's reply is not JSON; check the address of --hub");
    return reply;
}

bool hub_post(const struct options *options, const char *path_and_query, GBytes *batch,
              GError **error)
{
    const struct http_call call = { .path = path_and_query,
                                    .body = batch,
                                    .deadline = POST_SECONDS };
    g_autoptr(GBytes) body = ask_on_own_loop(options, call, error);
    return body != NULL;
}
