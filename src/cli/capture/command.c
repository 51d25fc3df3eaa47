/* "jobgauge capture": saves this node's files to a folder or an archive, for a replay. */
#include "cli/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/capture/node_files.h"
#include "node/summary.h"
#include "util/child.h"
#include "util/error.h"
#include "util/log.h"
#include "util/loop.h"

static char *default_name(const char *hostname)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%d-%H%M%S");
    return g_strdelimit(g_strdup_printf("jobgauge-%s-%s.tar.gz", hostname, stamp), "/ ", '_');
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static bool pack(const char *folder, int archive, GError **error)
{
    const char *const argv[] = { "tar", "-czf", "-", "-C", folder, ".", NULL };
    pid_t pid = child_spawn(argv, (int[]){ -1, archive, STDERR_FILENO }, NULL, error);
    int status;
    if (pid < 0)
        return false;
    return (waitpid(pid, &status, 0) == pid && status == 0) ||
           fail_with(error, "tar could not write the archive");
}

/* A capture names users and their jobs, so only its owner may read it. */
static bool save_archive(sampler *node, const char *path, GError **error)
{
    int archive = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (archive < 0)
        return fail_with(error, "cannot make %s: %s", path, g_strerror(errno));
    g_autofree char *folder = g_dir_make_tmp("jobgauge-capture-XXXXXX", error);
    bool saved = folder && node_files_save(node, folder, error) && pack(folder, archive, error);
    close(archive);
    if (folder)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (!saved)
        unlink(path);
    return saved;
}

static bool save_folder(sampler *node, const char *path, GError **error)
{
    /* An existing empty folder is removed and made again, so that no other user can write in it. */
    if ((rmdir(path) != 0 && errno != ENOENT) || mkdir(path, 0700) != 0)
        return fail_with(error, "cannot use %s as a new or empty directory: %s", path,
                         g_strerror(errno));
    return node_files_save(node, path, error);
}

bool command_capture(const struct options *options, GError **error)
{
    if (g_strv_length(options->operands) > 1)
        return fail_as(error, ERROR_USAGE, "capture takes one file or directory");
    g_autoptr(event_base) base = loop_new();
    g_autoptr(sampler) node =
        sampler_new(base, options, (struct sampler_config){ .sources = SOURCES_ALL }, error);
    if (!node)
        return false;
    sampler_settle(node);
    const struct snapshot *snapshot = sampler_snapshot(node, G_MAXDOUBLE);
    g_autofree char *path = g_strdup(options->operands[0]) ?: default_name(snapshot->hostname);
    bool packed = g_str_has_suffix(path, ".tar.gz") || g_str_has_suffix(path, ".tgz");
    if (!(packed ? save_archive : save_folder)(node, path, error))
        return false;
    g_autofree char *jobs = summary_of_jobs(snapshot);
    log_info("saved %s in %s; it contains user and job names", jobs, path);
    log_info("%s: jobgauge top --root %s",
             packed ? "to replay it, unpack it into DIR" : "to replay it", packed ? "DIR" : path);
    return true;
}
