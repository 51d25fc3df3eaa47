#include "store/admin/partial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define FILE_NAME "jobgauge-partial"
/* The lock has its own file, since on NFS a lock on the database would conflict with SQLite's. */
#define LOCK_NAME FILE_NAME ".lock"

static const int signals[] = { SIGHUP, SIGINT, SIGTERM };

static struct {
    char *folder, *file;
    int folder_fd, lock_fd;
} own = { .folder_fd = -1, .lock_fd = -1 };

/* Safe in a signal handler. */
static void remove_folder(int fd, const char *path)
{
    static const char *const names[] = { FILE_NAME, FILE_NAME "-journal", FILE_NAME "-wal",
                                         FILE_NAME "-shm", LOCK_NAME };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        unlinkat(fd, names[i], 0);
    rmdir(path);
}

static void on_signal(int number)
{
    remove_folder(own.folder_fd, own.folder);
    raise(number);
}

static void remove_if_abandoned(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    int lock = openat(fd, LOCK_NAME, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    /* The owner creates the file only after taking the lock, so a file with a free lock is
     * abandoned. */
    bool abandoned =
        lock >= 0 && faccessat(fd, FILE_NAME, F_OK, 0) == 0 && flock(lock, LOCK_EX | LOCK_NB) == 0;
    if (lock >= 0)
        close(lock);
    if (abandoned)
        remove_folder(fd, path);
    close(fd);
}

static void sweep_beside(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autoptr(GDir) entries = g_dir_open(parent, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *entry = g_build_filename(parent, name, NULL);
        if (strstr(name, ".partial-"))
            remove_if_abandoned(entry);
    }
}

/* A signal that is ignored, as under nohup, stays so. */
static void handle_signals(void (*handler)(int))
{
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction before, action = { .sa_handler = handler, .sa_flags = (int)SA_RESETHAND };
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

static int create(const char *name)
{
    return openat(own.folder_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

const char *partial_begin(const char *path)
{
    sweep_beside(path);
    g_autofree char *folder = g_strconcat(path, ".partial-XXXXXX", NULL);
    if (!g_mkdtemp(folder))
        return NULL;
    own.file = g_build_filename(folder, FILE_NAME, NULL);
    own.folder = g_steal_pointer(&folder);
    own.folder_fd = open(own.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    handle_signals(on_signal);
    /* If the file system has no locks, sweep_beside gets none either, and leaves this folder
     * alone. */
    if ((own.lock_fd = create(LOCK_NAME)) >= 0)
        flock(own.lock_fd, LOCK_EX);
    int fd = own.lock_fd >= 0 ? create(FILE_NAME) : -1;
    return fd >= 0 && close(fd) == 0 ? own.file : NULL;
}

static bool sync_path(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && (fsync(fd) | close(fd)) == 0;
}

bool partial_keep(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    /* A folder may be writable but not readable, and then it cannot be synced. */
    return sync_path(own.file) && rename(own.file, path) == 0 &&
           (sync_path(parent) || errno == EACCES);
}

void partial_end(void)
{
    if (!own.folder)
        return;
    handle_signals(SIG_DFL);
    if (own.lock_fd >= 0)
        close(own.lock_fd);
    remove_folder(own.folder_fd, own.folder);
    if (own.folder_fd >= 0)
        close(own.folder_fd);
    own.folder_fd = own.lock_fd = -1;
    g_clear_pointer(&own.folder, g_free);
    g_clear_pointer(&own.file, g_free);
}
