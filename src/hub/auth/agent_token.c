#include "hub/auth/agent_token.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/http/server.h"
#include "store/open.h"
#include "store/secrets.h"
#include "util/error.h"

static bool create(const char *path, GError **error)
{
    g_autofree char *token = secret_draw();
    if (!token)
        return fail_with(error, "cannot get random bytes for %s", path);
    g_autofree char *line = g_strconcat(token, "\n", NULL);
    mode_t before = umask(0177);
    bool written = g_file_set_contents(path, line, -1, error);
    umask(before);
    return written;
}

char *agent_token_load(const struct options *options, GError **error)
{
    if (options->storage.token_file)
        return http_token_load(options->storage.token_file, error);
    g_autofree char *folder = store_folder(options);
    g_autofree char *path = g_build_filename(folder, "agent.token", NULL);
    g_mkdir_with_parents(folder, 0700);
    if (access(path, F_OK) != 0 && errno == ENOENT && !create(path, error))
        return NULL;
    return http_token_load(path, error);
}
