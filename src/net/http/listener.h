/* Opens a server's listening socket. */
#pragma once

#include <glib.h>

/* A non-blocking socket that listens on HOST:PORT, [IPv6]:PORT or :PORT, or -1. */
int listener_open(const char *address, GError **error);

/* The address that the socket really has, as HOST:PORT or [IPv6]:PORT. */
char *listener_address(int fd);
