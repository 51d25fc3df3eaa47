#pragma once

#include <glib.h>
#include <openssl/ssl.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/* What a server needs to speak TLS 1.2 or later, from two PEM files. */
SSL_CTX *tls_server_context(const char *certificate, const char *key, GError **error);
