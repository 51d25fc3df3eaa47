/* An HTTP/1.1 client of one server, with or without verified TLS. It never blocks the loop, and
 * keeps its connection for the next call. */
#pragma once

#include <event2/event.h>

#include "net/address.h"

struct http_client_config {
    const char *url;
    int bare_port;       /* as for address_parse */
    const char *trusted; /* a PEM file; NULL for the system's certificates */
    const char *name;    /* that the certificate must bear; NULL for the URL's host */
    size_t reply_limit;
};

typedef struct http_client http_client;
http_client *http_client_new(struct event_base *base, const struct http_client_config *config,
                             GError **error);
/* Drops a call that is under way, without its callback. */
void http_client_free(http_client *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(http_client, http_client_free)

const char *http_client_url(const http_client *self);

struct http_answer {
    int status; /* 0 if there was none */
    GBytes *body;
    GError *error; /* why there was none, without the URL */
};

/* A call may be made twice, if a kept connection turns out to be dead. */
struct http_call {
    const char *path;           /* with its query, encoded */
    const char *const *headers; /* name, value, ..., NULL; a NULL value leaves its header out */
    GBytes *body;               /* to POST; NULL for a GET */
    double deadline;            /* seconds, for all of it */
    /* Called once, from the loop. It may make the next call. */
    void (*done)(const struct http_answer *answer, void *data);
    void *data;
};

/* One call at a time. What it points to is copied. */
void http_client_call(http_client *self, const struct http_call *call);
