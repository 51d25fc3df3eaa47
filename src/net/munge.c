#include "net/munge.h"

#include <dlfcn.h>
#include <munge.h>
#include <string.h>

#include "util/error.h"

#define LIBRARY "libmunge.so.2"
#define LIFETIME_SECONDS 60

/* The library is loaded at first use, so that a node without MUNGE can run all else. */
static struct {
    __typeof__(munge_ctx_create) *ctx_create;
    __typeof__(munge_ctx_destroy) *ctx_destroy;
    __typeof__(munge_ctx_set) *ctx_set;
    __typeof__(munge_ctx_strerror) *ctx_strerror;
    __typeof__(munge_encode) *encode;
    __typeof__(munge_decode) *decode;
} munge;

static void *load(void *unused G_GNUC_UNUSED)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
#define LOAD(name) (munge.name = dlsym(library, "munge_" #name))
    bool whole = library && LOAD(ctx_create) && LOAD(ctx_destroy) && LOAD(ctx_set) &&
                 LOAD(ctx_strerror) && LOAD(encode) && LOAD(decode);
    return whole ? library : NULL;
}

bool munge_check(GError **error)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, load, NULL) || fail_with(error, "cannot load " LIBRARY "; install MUNGE");
}

static munge_ctx_t context_new(const char *socket)
{
    munge_ctx_t context = munge.ctx_create();
    if (socket)
        munge.ctx_set(context, MUNGE_OPT_SOCKET, socket);
    return context;
}

/* So that a credential made for Slurm, or for another route, is of no use here. */
static char *payload_for(const char *path)
{
    return g_strdup_printf("jobgauge %.*s", (int)strcspn(path, "?"), path);
}

char *munge_credential(const char *socket, const char *path, uid_t reader, GError **error)
{
    if (!munge_check(error))
        return NULL;
    g_autofree char *payload = payload_for(path);
    munge_ctx_t context = context_new(socket);
    char *credential = NULL;
    munge.ctx_set(context, MUNGE_OPT_TTL, LIFETIME_SECONDS);
    munge.ctx_set(context, MUNGE_OPT_UID_RESTRICTION, reader);
    if (munge.encode(&credential, context, payload, (int)strlen(payload)) != EMUNGE_SUCCESS)
        fail_with(error, "MUNGE: %s", munge.ctx_strerror(context));
    munge.ctx_destroy(context);
    return credential;
}

bool munge_open(const char *socket, const char *credential, const char *path, uid_t *uid,
                GError **error)
{
    if (!munge_check(error))
        return false;
    g_autofree char *wanted = payload_for(path);
    g_autofree void *payload = NULL;
    munge_ctx_t context = context_new(socket);
    int size = 0;
    munge_err_t status = munge.decode(credential, context, &payload, &size, uid, NULL);
    bool opened = status == EMUNGE_SUCCESS;
    if (!opened)
        fail_as(error,
                status == EMUNGE_SOCKET || status == EMUNGE_TIMEOUT ? ERROR_FAILED : ERROR_USAGE,
                "MUNGE: %s", munge.ctx_strerror(context));
    munge.ctx_destroy(context);
    return opened &&
           (((size_t)size == strlen(wanted) && memcmp(payload, wanted, size) == 0) ||
            fail_as(error, ERROR_USAGE, "the MUNGE credential was made for something else"));
}
