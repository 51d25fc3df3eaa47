#include "node/sysfs.h"

#include <errno.h>
#include <string.h>

#include "util/number.h"

/* Declares path and fills it from the caller's format. */
#define FORMAT_PATH(path, format)                                                                  \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    g_autofree char *(path) = g_strdup_vprintf(format, arguments);                                 \
    va_end(arguments)

double sysfs_count(const root *node, const char *folder, const char *file, int *reason)
{
    g_autofree char *text = root_read(node, "%s/%s", folder, file);
    *reason = text ? 0 : errno;
    return text ? parse_count(g_strdelimit(text, "@", ' ')) : UNKNOWN;
}

const char *sysfs_reason(int reason)
{
    return reason ? g_strerror(reason) : "it holds no usable number";
}

char *sysfs_line(const root *node, const char *format, ...)
{
    FORMAT_PATH(path, format);
    char *text = root_read(node, "%s", path);
    if (!text)
        return NULL;
    text[strcspn(text, "\n")] = '\0';
    return g_strstrip(text);
}

char *sysfs_uevent(const root *node, const char *folder, const char *key)
{
    g_autofree char *text = root_read(node, "%s/uevent", folder);
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 100);
    return g_strdup(g_environ_getenv(lines, key));
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

GPtrArray *sysfs_list(const root *node, const char *format, ...)
{
    FORMAT_PATH(path, format);
    GPtrArray *names = root_list(node, ROOT_ALL, "%s", path) ?: g_ptr_array_new();
    g_ptr_array_sort(names, by_version);
    return names;
}
