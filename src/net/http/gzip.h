/* Compresses HTTP replies with gzip. */
#pragma once

#include <event2/buffer.h>
#include <glib.h>
#include <stdbool.h>

/* Whether an Accept-Encoding header, which may be NULL, allows gzip. */
bool gzip_accepted(const char *accept_encoding);

/* Compresses plain into the empty buffer, which stays empty on failure. */
bool gzip_compress(GBytes *plain, struct evbuffer *buffer);
