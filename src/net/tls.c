#include "net/tls.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include "util/error.h"

static bool fail_on_file(GError **error, const char *what, const char *path, const char *cure)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0)
        return fail_with(error, "cannot read the TLS %s %s: %s", what, path, g_strerror(errno));
    return fail_with(error, "cannot use the TLS %s %s (%s): %s", what, path,
                     reason ? reason : "unknown cause", cure);
}

static bool load_identity(SSL_CTX *context, const char *certificate, const char *key,
                          GError **error)
{
    /* With an empty passphrase at hand, OpenSSL does not ask the terminal for one. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (SSL_CTX_use_certificate_chain_file(context, certificate) != 1)
        return fail_on_file(error, "certificate", certificate, "it must be a PEM certificate");
    if (SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return fail_on_file(error, "key", key,
                            "it must be the certificate's own key, as PEM with no passphrase");
    return true;
}

static SSL_CTX *context_new(const SSL_METHOD *method, GError **error)
{
    g_autoptr(SSL_CTX) context = SSL_CTX_new(method);
    /* The system's policy may ask for more than we do. */
    if (!context || (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION &&
                     !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)))
        return fail_null(error, "cannot set up TLS: check OpenSSL's configuration");
    return g_steal_pointer(&context);
}

SSL_CTX *tls_server_context(const char *certificate, const char *key, GError **error)
{
    if (!certificate || !key)
        return fail_null_as(error, ERROR_USAGE, "TLS needs both --tls-cert and --tls-key");
    g_autoptr(SSL_CTX) context = context_new(TLS_server_method(), error);
    if (!context)
        return NULL;
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    /* Keep no memory for idle connections or past sessions. Tickets still let clients resume. */
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return load_identity(context, certificate, key, error) ? g_steal_pointer(&context) : NULL;
}

static int note_refusal(int accepted, X509_STORE_CTX *store)
{
    const SSL *ssl = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx());
    const char **refusal = SSL_get_app_data(ssl);
    if (!accepted)
        *refusal = X509_verify_cert_error_string(X509_STORE_CTX_get_error(store));
    return accepted;
}

SSL_CTX *tls_client_context(const char *trusted, GError **error)
{
    g_autoptr(SSL_CTX) context = context_new(TLS_client_method(), error);
    if (!context)
        return NULL;
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, note_refusal);
    if (!trusted) {
        SSL_CTX_set_default_verify_paths(context);
        return g_steal_pointer(&context);
    }
    /* The file may hold the server's own certificate, or an intermediate one. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    if (SSL_CTX_load_verify_locations(context, trusted, NULL) != 1) {
        fail_on_file(error, "certificates in", trusted, "they must be PEM certificates");
        return NULL;
    }
    return g_steal_pointer(&context);
}

SSL *tls_client_new(SSL_CTX *context, const char *name, const char **refusal)
{
    SSL *ssl = SSL_new(context);
    bool named = ssl && (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name) ||
                         (SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name)));
    ERR_clear_error();
    if (!named) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_app_data(ssl, refusal);
    return ssl;
}

static char *alternative_name(const GENERAL_NAME *entry)
{
    if (entry->type != GEN_DNS && entry->type != GEN_IPADD)
        return NULL;
    const char *bytes = (const char *)ASN1_STRING_get0_data(entry->d.ia5);
    int length = ASN1_STRING_length(entry->d.ia5);
    if (entry->type == GEN_DNS)
        return g_strndup(bytes, length);
    char text[INET6_ADDRSTRLEN];
    int family = length == 4 ? AF_INET : length == 16 ? AF_INET6 : AF_UNSPEC;
    return g_strdup(inet_ntop(family, bytes, text, sizeof text));
}

char *tls_certificate_name(const char *certificate, GError **error)
{
    BIO *file = BIO_new_file(certificate, "r");
    X509 *first = file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;
    BIO_free(file);
    if (!first) {
        fail_on_file(error, "certificate", certificate, "it must be a PEM certificate");
        return NULL;
    }
    GENERAL_NAMES *names = X509_get_ext_d2i(first, NID_subject_alt_name, NULL, NULL);
    char *name = NULL, common[256];
    for (int i = 0; !name && i < sk_GENERAL_NAME_num(names); i++)
        name = alternative_name(sk_GENERAL_NAME_value(names, i));
    if (!name && X509_NAME_get_text_by_NID(X509_get_subject_name(first), NID_commonName, common,
                                           sizeof common) > 0)
        name = g_strdup(common);
    GENERAL_NAMES_free(names);
    X509_free(first);
    if (!name)
        fail_with(error, "the TLS certificate %s names no host", certificate);
    return name;
}
