/* Parses and resolves a server's address as people type it. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct address {
    bool tls;
    int port;
    char *host;      /* an IPv6 address has no brackets */
    char *authority; /* for the Host header */
    char *prefix;    /* of every path: empty, or "/gauge" */
    char *url;       /* for messages */
};

/* Takes an http or https URL, or HOST[:PORT], which is plain HTTP and by default at bare_port.
 * Fails with ERROR_USAGE. */
bool address_parse(struct address *self, const char *text, int bare_port, GError **error);
/* The same, but HOST[:PORT] is HTTPS unless the host is loopback: tokens go to such an address. */
bool address_parse_secure(struct address *self, const char *text, int bare_port, GError **error);
void address_clear(struct address *self);

/* For HOST, HOST:PORT and [IPv6]:PORT. Of names only localhost counts, since whoever owns any other
 * decides where it leads. */
bool address_is_loopback(const char *authority);

/* The host's numeric addresses, best first; NULL with an error. It can block unless only_numeric
 * is set, which fails for any name. */
GStrv address_resolve(const char *host, bool only_numeric, GError **error);
