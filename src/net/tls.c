#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <unistd.h>

#include "util/error.h"

static bool fail_on_file(GError **error, const char *what, const char *path, const char *cure)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    if (access(path, R_OK) != 0)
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

SSL_CTX *tls_server_context(const char *certificate, const char *key, GError **error)
{
    if (!certificate || !key) {
        fail_as(error, ERROR_USAGE, "TLS needs both --tls-cert and --tls-key");
        return NULL;
    }
    g_autoptr(SSL_CTX) context = SSL_CTX_new(TLS_server_method());
    /* The system's policy may ask for more than we do. */
    if (!context || (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION &&
                     !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))) {
        fail_with(error, "cannot set up TLS: check OpenSSL's configuration");
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
    /* Memory for neither idle connections nor past ones. Tickets still let clients resume. */
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return load_identity(context, certificate, key, error) ? g_steal_pointer(&context) : NULL;
}
