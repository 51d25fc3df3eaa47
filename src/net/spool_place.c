#include "net/spool_place.h"

#include <linux/magic.h>
#include <stdint.h>
#include <string.h>
#include <sys/vfs.h>

#include "util/program.h"

char *spool_place(const struct uplink_options *uplink)
{
    return g_strdup(uplink->spool) ?: program_folder("/var/spool/jobgauge", "jobgauge/spool");
}

/* The file system type of the directory or, if it does not exist yet, of its nearest parent. */
static uint32_t file_system_of(const char *folder)
{
    g_autofree char *path = g_strdup(folder);
    struct statfs status;
    while (statfs(path, &status) != 0) {
        g_autofree char *child = g_steal_pointer(&path);
        path = g_path_get_dirname(child);
        if (strcmp(path, child) == 0)
            return 0;
    }
    return (uint32_t)status.f_type;
}

char *spool_place_warning(const struct uplink_options *uplink)
{
    g_autofree char *folder = spool_place(uplink);
    uint32_t type = file_system_of(folder);
    const char *risk = type == TMPFS_MAGIC || type == RAMFS_MAGIC
                           ? "on tmpfs, so a reboot loses what the hub has not taken yet"
                       : type == NFS_SUPER_MAGIC
                           ? "on NFS, so it fails when the network does, just when it is needed"
                           : NULL;
    return risk ? g_strdup_printf("the spool %s is %s; set --spool to a local disk", folder, risk)
                : NULL;
}
