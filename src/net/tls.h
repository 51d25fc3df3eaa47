/* Sets up OpenSSL for servers and clients. */
#pragma once

#include <glib.h>
#include <openssl/ssl.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/* What a server needs to speak TLS 1.2 or later, from two PEM files. */
SSL_CTX *tls_server_context(const char *certificate, const char *key, GError **error);

/* What a client needs to verify servers, by the PEM certificates in a file or, with NULL, by the
 * system's. */
SSL_CTX *tls_client_context(const char *trusted, GError **error);

/* A connection that succeeds only with a certificate for this name or IP address. *refusal, which
 * must outlive it, gets the reason if the certificate is refused. */
SSL *tls_client_new(SSL_CTX *context, const char *name, const char **refusal);

/* A name or address that the first certificate in a PEM file is valid for, as a new string. */
char *tls_certificate_name(const char *certificate, GError **error);
