/* evhttp does the parsing, but it cannot reconnect with TLS or be freed from its own callbacks. So
 * a connection is never reused after an error, and each step runs from an event of our own. */
#include "net/http/client.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include "net/http/config.h"
#include "net/tls.h"
#include "util/error.h"
#include "util/loop.h"
#include "util/units.h"
#include "util/workers.h"

/* Replaces evhttp's default timeout, which would end a call before its deadline. */
#define IDLE_SECONDS 3600
enum { NOT_CONNECTED = -1 }; /* beside enum evhttp_request_error */

struct http_client {
    struct event_base *base;
    struct address address;
    SSL_CTX *tls;
    char *trusted, *name;
    size_t reply_limit;

    struct workers *workers;
    bool resolving;
    GStrv hosts; /* numeric; NULL until they are looked up */
    unsigned host, hosts_tried;

    struct evhttp_connection *connection;
    bool closed, reused;
    int failure;
    const char *refusal;

    bool calling;
    struct http_call call;
    char *path;
    GPtrArray *headers;
    struct http_answer answer;
    struct event *deadline, *next_step;
};

struct lookup {
    http_client *client;
    char *host;
    GStrv hosts;
    GError *error;
};

static void disconnect(http_client *self)
{
    g_clear_pointer(&self->connection, evhttp_connection_free);
    /* Any call into OpenSSL initializes it, which would cost a plain-text client a megabyte. */
    if (self->tls)
        ERR_clear_error();
}

static void forget_call(http_client *self)
{
    self->calling = false;
    self->answer = (struct http_answer){ 0 };
    event_del(self->deadline);
    event_del(self->next_step);
    g_clear_pointer(&self->path, g_free);
    g_clear_pointer(&self->call.body, g_bytes_unref);
    g_ptr_array_set_size(self->headers, 0);
}

static void answer_clear(struct http_answer *answer)
{
    g_clear_pointer(&answer->body, g_bytes_unref);
    g_clear_error(&answer->error);
}

static void finish(http_client *self)
{
    struct http_answer answer = self->answer;
    if (!answer.status) {
        disconnect(self);
        g_clear_pointer(&self->hosts, g_strfreev);
    }
    forget_call(self);
    self->call.done(&answer, self->call.data);
    answer_clear(&answer);
}

static void on_reply(struct evhttp_request *request, void *data)
{
    http_client *self = data;
    self->answer.status = request ? evhttp_request_get_response_code(request) : 0;
    if (self->answer.status) {
        struct evbuffer *body = evhttp_request_get_input_buffer(request);
        size_t size = evbuffer_get_length(body);
        char *bytes = g_malloc0(size + 1);
        evbuffer_remove(body, bytes, size);
        self->answer.body = g_bytes_new_take(bytes, size);
    }
    event_active(self->next_step, 0, 0);
}

static void on_failure(enum evhttp_request_error failure, void *self)
{
    ((http_client *)self)->failure = (int)failure;
}

static void on_closed(struct evhttp_connection *connection G_GNUC_UNUSED, void *self)
{
    ((http_client *)self)->closed = true;
}

static void release_body(const void *bytes G_GNUC_UNUSED, size_t size G_GNUC_UNUSED, void *body)
{
    g_bytes_unref(body);
}

static void send_request(http_client *self)
{
    struct evhttp_request *request = evhttp_request_new(on_reply, self);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_request_set_error_cb(request, on_failure);
    evhttp_add_header(headers, "Host", self->address.authority);
    evhttp_add_header(headers, "User-Agent", "jobgauge/" JOBGAUGE_VERSION);
    for (unsigned i = 0; i < self->headers->len; i += 2)
        evhttp_add_header(headers, self->headers->pdata[i], self->headers->pdata[i + 1]);
    GBytes *body = self->call.body;
    if (body && g_bytes_get_size(body))
        evbuffer_add_reference(evhttp_request_get_output_buffer(request),
                               g_bytes_get_data(body, NULL), g_bytes_get_size(body), release_body,
                               g_bytes_ref(body));
    self->failure = NOT_CONNECTED;
    if (evhttp_make_request(self->connection, request, body ? EVHTTP_REQ_POST : EVHTTP_REQ_GET,
                            self->path) != 0)
        event_active(self->next_step, 0, 0);
}

static struct bufferevent *transport_new(http_client *self)
{
    if (!self->tls)
        return bufferevent_socket_new(self->base, -1, BEV_OPT_CLOSE_ON_FREE);
    SSL *ssl = tls_client_new(self->tls, self->name, &self->refusal);
    struct bufferevent *transport =
        ssl ? bufferevent_openssl_socket_new(self->base, -1, ssl, BUFFEREVENT_SSL_CONNECTING,
                                             BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS)
            : NULL;
    if (transport)
        bufferevent_openssl_set_allow_dirty_shutdown(transport, 1);
    return transport;
}

static void connect_and_send(http_client *self)
{
    disconnect(self);
    self->closed = self->reused = false;
    self->refusal = NULL;
    struct bufferevent *transport = *self->hosts ? transport_new(self) : NULL;
    if (!transport) {
        fail_with(&self->answer.error, "cannot set up a connection to %s", self->name);
        event_active(self->next_step, 0, 0);
        return;
    }
    /* The count goes on over calls, so that an address that hangs is not always the first. */
    self->hosts_tried++;
    self->connection = evhttp_connection_base_bufferevent_new(
        self->base, NULL, transport, self->hosts[self->host % g_strv_length(self->hosts)],
        self->address.port);
    evhttp_connection_set_closecb(self->connection, on_closed, self);
    evhttp_connection_set_timeout(self->connection, IDLE_SECONDS);
    evhttp_connection_set_max_headers_size(self->connection, HTTP_HEADER_LIMIT);
    evhttp_connection_set_max_body_size(self->connection, (ev_ssize_t)self->reply_limit);
    send_request(self);
    int fd = bufferevent_getfd(transport);
    if (fd >= 0) {
        fcntl(fd, F_SETFD, FD_CLOEXEC);
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    }
}

static void lookup_run(void *data)
{
    struct lookup *lookup = data;
    lookup->hosts = address_resolve(lookup->host, false, &lookup->error);
}

static void lookup_done(void *data)
{
    struct lookup *lookup = data;
    http_client *self = lookup->client;
    self->resolving = false;
    if (!self->calling)
        return;
    self->hosts = g_steal_pointer(&lookup->hosts);
    self->answer.error = g_steal_pointer(&lookup->error);
    if (self->hosts)
        connect_and_send(self);
    else
        event_active(self->next_step, 0, 0);
}

static void lookup_free(void *data)
{
    struct lookup *lookup = data;
    g_free(lookup->host);
    g_strfreev(lookup->hosts);
    g_clear_error(&lookup->error);
    g_free(lookup);
}

/* The file may have been renewed along with the certificate that was refused. */
static void reload_trust(http_client *self)
{
    SSL_CTX *context = tls_client_context(self->trusted, NULL);
    if (!context)
        return;
    SSL_CTX_free(self->tls);
    self->tls = context;
}

static void start_afresh(http_client *self)
{
    static const struct task_type type = { lookup_run, lookup_done, lookup_free };
    disconnect(self);
    if (self->refusal && self->trusted)
        reload_trust(self);
    g_strfreev(self->hosts);
    self->hosts_tried = 0;
    self->hosts = address_resolve(self->address.host, true, NULL);
    if (self->hosts) {
        connect_and_send(self);
    } else if (!self->resolving) {
        struct lookup *lookup = g_new(struct lookup, 1);
        *lookup = (struct lookup){ .client = self, .host = g_strdup(self->address.host) };
        self->resolving = true;
        self->workers = self->workers ?: workers_new(self->base);
        workers_submit(self->workers, &type, lookup);
    }
}

static void explain(http_client *self, GError **error)
{
    struct bufferevent *transport = evhttp_connection_get_bufferevent(self->connection);
    unsigned long code = self->tls ? bufferevent_get_openssl_error(transport) : 0;
    while (code && ERR_GET_LIB(code) != ERR_LIB_SSL)
        code = bufferevent_get_openssl_error(transport);
    if (self->refusal)
        fail_with(error, "its certificate is not accepted for %s (%s); see --hub-ca", self->name,
                  self->refusal);
    else if (code)
        fail_with(error, "TLS failed (%s); is it an http:// address?",
                  ERR_reason_error_string(code) ?: "unknown cause");
    else if (self->failure == EVREQ_HTTP_DATA_TOO_LONG)
        fail_as(error, ERROR_TOO_LARGE, "its reply is past the limit of %s",
                units_bytes((double)self->reply_limit).text);
    else if (self->failure == EVREQ_HTTP_INVALID_HEADER)
        fail_with(error, "its reply is not HTTP");
    else if (self->failure == NOT_CONNECTED || self->tls)
        fail_with(error, "no connection");
    else
        fail_with(error, "it hung up without an answer; is it an https:// address?");
}

static void take_next_step(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    http_client *self = data;
    if (self->answer.status || self->answer.error) {
        finish(self);
    } else if (self->reused && self->failure != EVREQ_HTTP_DATA_TOO_LONG) {
        start_afresh(self);
    } else if (!self->refusal && self->hosts_tried < g_strv_length(self->hosts)) {
        self->host++;
        connect_and_send(self);
    } else {
        explain(self, &self->answer.error);
        finish(self);
    }
}

static void on_deadline(evutil_socket_t fd G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *data)
{
    http_client *self = data;
    self->host++;
    if (!self->answer.status && !self->answer.error)
        fail_as(&self->answer.error, ERROR_TIMEOUT, "no answer%s in %s",
                self->resolving ? " from the name service" : "",
                units_duration(self->call.deadline).text);
    finish(self);
}

void http_client_call(http_client *self, const struct http_call *call)
{
    self->calling = true;
    self->call = *call;
    self->call.body = call->body ? g_bytes_ref(call->body) : NULL;
    self->path = g_strconcat(self->address.prefix, call->path, NULL);
    for (const char *const *header = call->headers; header && *header; header += 2)
        for (int i = 0; header[1] && i < 2; i++)
            g_ptr_array_add(self->headers, g_strdup(header[i]));
    loop_arm(self->deadline, call->deadline);
    self->reused = self->connection && !self->closed;
    if (self->reused)
        send_request(self);
    else
        start_afresh(self);
}

http_client *http_client_new(struct event_base *base, const struct http_client_config *config,
                             GError **error)
{
    g_autoptr(http_client) self = g_new0(http_client, 1);
    self->base = base;
    self->reply_limit = config->reply_limit;
    self->headers = g_ptr_array_new_with_free_func(g_free);
    self->deadline = evtimer_new(base, on_deadline, self);
    self->next_step = evtimer_new(base, take_next_step, self);
    if (!address_parse_secure(&self->address, config->url, config->bare_port, error))
        return NULL;
    self->trusted = g_strdup(config->trusted);
    self->name = g_strdup(config->name ?: self->address.host);
    if (self->address.tls && !(self->tls = tls_client_context(config->trusted, error)))
        return NULL;
    return g_steal_pointer(&self);
}

void http_client_free(http_client *self)
{
    if (!self)
        return;
    workers_free(self->workers);
    disconnect(self);
    answer_clear(&self->answer);
    forget_call(self);
    event_free(self->deadline);
    event_free(self->next_step);
    g_ptr_array_unref(self->headers);
    g_strfreev(self->hosts);
    g_free(self->trusted);
    g_free(self->name);
    SSL_CTX_free(self->tls);
    address_clear(&self->address);
    g_free(self);
}

const char *http_client_url(const http_client *self)
{
    return self->address.url;
}
