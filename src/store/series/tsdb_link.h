/* Makes HTTP requests to one address of a time-series server. Calls block. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct tsdb_link tsdb_link;

/* The URL may hold USER:PASSWORD@. trusted is a PEM file, or NULL. */
tsdb_link *tsdb_link_new(const char *url, const char *trusted, GError **error);
void tsdb_link_free(tsdb_link *link);

/* The URL without a password. */
const char *tsdb_link_name(const tsdb_link *link);

struct tsdb_answer {
    long status;      /* 0 if there was none */
    const char *text; /* the body, or why there is none; it lasts until the next call */
};

/* Posts a remote write's request. */
struct tsdb_answer tsdb_link_write(tsdb_link *link, const char *packed, size_t size,
                                   double seconds);

/* Posts an encoded form to query_range. */
struct tsdb_answer tsdb_link_query(tsdb_link *link, const char *form, double seconds);

/* An error message about an unexpected answer, as a new string. */
char *tsdb_link_complaint(const tsdb_link *link, struct tsdb_answer answer);
