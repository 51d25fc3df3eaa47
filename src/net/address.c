#include "net/address.h"

#include <arpa/inet.h>
#include <event2/http.h>
#include <netdb.h>
#include <string.h>

#include "util/error.h"

typedef struct evhttp_uri evhttp_uri;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(evhttp_uri, evhttp_uri_free)

static bool is_usable(const evhttp_uri *uri)
{
    const char *scheme = evhttp_uri_get_scheme(uri), *host = evhttp_uri_get_host(uri);
    return scheme &&
           (!g_ascii_strcasecmp(scheme, "http") || !g_ascii_strcasecmp(scheme, "https")) && host &&
           *host && evhttp_uri_get_port(uri) != 0 && !evhttp_uri_get_query(uri);
}

bool address_is_loopback(const char *authority)
{
    bool bracketed = *authority == '[';
    g_autofree char *host =
        g_strndup(authority + bracketed, strcspn(authority + bracketed, bracketed ? "]" : ":/"));
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, host, &four) == 1)
        return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &six) == 1)
        return IN6_IS_ADDR_LOOPBACK(&six) ||
               (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
    return g_ascii_strcasecmp(host, "localhost") == 0;
}

static bool parse(struct address *self, const char *text, const char *bare_scheme, int bare_port,
                  GError **error)
{
    bool bare = !strstr(text, "://");
    g_autofree char *whole = g_strconcat(bare ? bare_scheme : "", text, NULL);
    g_autoptr(evhttp_uri) uri = evhttp_uri_parse(whole);
    if (uri && evhttp_uri_get_userinfo(uri))
        return fail_as(error, ERROR_USAGE, "an address cannot hold a password; use --token-file");
    if (!uri || !is_usable(uri))
        return fail_as(error, ERROR_USAGE,
                       "\"%s\" is not an address such as https://HOST:%d or HOST:%d", text,
                       bare_port, bare_port);
    const char *host = evhttp_uri_get_host(uri);
    int port = evhttp_uri_get_port(uri);
    if (port < 0 && bare)
        port = bare_port;
    self->tls = g_ascii_strcasecmp(evhttp_uri_get_scheme(uri), "https") == 0;
    self->port = port > 0 ? port : self->tls ? 443 : 80;
    self->host = *host == '[' ? g_strndup(host + 1, strlen(host) - 2) : g_strdup(host);
    self->authority = port > 0 ? g_strdup_printf("%s:%d", host, port) : g_strdup(host);
    self->prefix = g_strdup(evhttp_uri_get_path(uri) ?: "");
    while (g_str_has_suffix(self->prefix, "/"))
        self->prefix[strlen(self->prefix) - 1] = '\0';
    self->url =
        g_strconcat(self->tls ? "https://" : "http://", self->authority, self->prefix, NULL);
    return true;
}

bool address_parse(struct address *self, const char *text, int bare_port, GError **error)
{
    return parse(self, text, "http://", bare_port, error);
}

bool address_parse_secure(struct address *self, const char *text, int bare_port, GError **error)
{
    return parse(self, text, address_is_loopback(text) ? "http://" : "https://", bare_port, error);
}

void address_clear(struct address *self)
{
    g_free(self->host);
    g_free(self->authority);
    g_free(self->prefix);
    g_free(self->url);
}

GStrv address_resolve(const char *host, bool only_numeric, GError **error)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM,
                                    .ai_flags = only_numeric ? AI_NUMERICHOST : 0 };
    struct addrinfo *found;
    int failure = getaddrinfo(host, NULL, &hints, &found);
    if (failure)
        return fail_null(error, "cannot look up %s: %s", host, gai_strerror(failure));
    GPtrArray *texts = g_ptr_array_new();
    char text[NI_MAXHOST];
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (!getnameinfo(each->ai_addr, each->ai_addrlen, text, sizeof text, NULL, 0,
                         NI_NUMERICHOST))
            g_ptr_array_add(texts, g_strdup(text));
    freeaddrinfo(found);
    g_ptr_array_add(texts, NULL);
    return (GStrv)g_ptr_array_free(texts, FALSE);
}
