#include "net/munge.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "util/error.h"

#define LIBRARY "libmunge.so.2"
#define LIFETIME_SECONDS 60

enum { OPTION_TTL = 4, OPTION_SOCKET = 8, OPTION_UID_RESTRICTION = 9 };
enum { STATUS_SUCCESS = 0, STATUS_SOCKET = 6, STATUS_TIMEOUT = 7 };

static struct {
    void *(*ctx_create)(void);
    void (*ctx_destroy)(void *context);
    int (*ctx_set)(void *context, int option, ...);
    const char *(*ctx_strerror)(void *context);
    int (*encode)(char **credential, void *context, const void *payload, int size);
    int (*decode)(const char *credential, void *context, void **payload, int *size, uid_t *uid,
                  gid_t *gid);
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

static void *context_new(const char *socket)
{
    void *context = munge.ctx_create();
    if (socket)
        munge.ctx_set(context, OPTION_SOCKET, socket);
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
    void *context = context_new(socket);
    char *credential = NULL;
    munge.ctx_set(context, OPTION_TTL, LIFETIME_SECONDS);
    munge.ctx_set(context, OPTION_UID_RESTRICTION, reader);
    if (munge.encode(&credential, context, payload, (int)strlen(payload)) != STATUS_SUCCESS)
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
    void *context = context_new(socket);
    int size = 0, status = munge.decode(credential, context, &payload, &size, uid, NULL);
    bool opened = status == STATUS_SUCCESS;
    if (!opened)
        fail_as(error,
                status == STATUS_SOCKET || status == STATUS_TIMEOUT ? ERROR_FAILED : ERROR_USAGE,
                "MUNGE: %s", munge.ctx_strerror(context));
    munge.ctx_destroy(context);
    return opened &&
           (((size_t)size == strlen(wanted) && memcmp(payload, wanted, size) == 0) ||
            fail_as(error, ERROR_USAGE, "the MUNGE credential was made for something else"));
}
