#include "util/root.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/error.h"
#include "util/number.h"

/* Declares path and fills it from the caller's format; a path that is too long names nothing. */
#define FORMAT_PATH(path, format)                                                                  \
    char path[PATH_MAX];                                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    if (vsnprintf(path, sizeof(path), format, arguments) >= (int)sizeof(path))                     \
        (path)[0] = '\0';                                                                          \
    va_end(arguments)

root *root_new(const char *path, GError **error)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail_null(error, "cannot open the root folder %s: %s", path, g_strerror(errno));
    root *self = g_new(root, 1);
    *self = (root){ .fd = fd, .path = g_strdup(path), .references = 1 };
    self->live = path[strspn(path, "/")] == '\0';
    return self;
}

root *root_ref(root *self)
{
    g_atomic_int_inc(&self->references);
    return self;
}

void root_unref(root *self)
{
    if (!self || !g_atomic_int_dec_and_test(&self->references))
        return;
    close(self->fd);
    g_free(self->path);
    g_free(self);
}

static const char *below_root(const char *path)
{
    const char *relative = path + strspn(path, "/");
    return *relative || !*path ? relative : ".";
}

static int open_path(const root *self, const char *path, int flags)
{
    return openat(self->fd, below_root(path), O_RDONLY | O_CLOEXEC | O_NOCTTY | flags);
}

static GString *read_path(const root *self, const char *path)
{
    int fd = open_path(self, path, 0);
    if (fd < 0)
        return NULL;
    GString *bytes = g_string_new(NULL);
    char block[8192];
    ssize_t length = 0;
    while (bytes->len < ROOT_READ_LIMIT &&
           (length = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0)
        g_string_append_len(bytes, block, length);
    int reason = errno;
    close(fd);
    if (length >= 0)
        return bytes;
    g_string_free(bytes, TRUE);
    errno = reason;
    return NULL;
}

int root_open(const root *self, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return open_path(self, path, O_NONBLOCK);
}

GString *root_read_bytes(const root *self, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return read_path(self, path);
}

char *root_read(const root *self, const char *format, ...)
{
    FORMAT_PATH(path, format);
    GString *bytes = read_path(self, path);
    return bytes ? g_string_free(bytes, FALSE) : NULL;
}

double root_read_count(const root *self, const char *format, ...)
{
    FORMAT_PATH(path, format);
    g_autoptr(GString) bytes = read_path(self, path);
    return bytes ? parse_count(bytes->str) : UNKNOWN;
}

bool root_stat(const root *self, struct stat *status, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return fstatat(self->fd, below_root(path), status, 0) == 0;
}

bool root_exists(const root *self, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return faccessat(self->fd, below_root(path), F_OK, 0) == 0;
}

static bool is_wanted(DIR *folder, const struct dirent *entry, enum root_entries which)
{
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
        return false;
    if (which == ROOT_ALL)
        return true;
    int type = entry->d_type;
    struct stat status;
    if (type == DT_UNKNOWN &&
        fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
        type = IFTODT(status.st_mode);
    return type == (which == ROOT_FOLDERS ? DT_DIR : DT_REG);
}

GPtrArray *root_list(const root *self, enum root_entries which, const char *format, ...)
{
    FORMAT_PATH(path, format);
    int fd = open_path(self, path, O_DIRECTORY);
    if (fd < 0)
        return NULL;
    DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_wanted(folder, entry, which))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    closedir(folder);
    return names;
}
