#include "scheduler/site.h"

#include <string.h>

#include "util/error.h"
#include "util/text.h"

#define HOSTNAME_LIMIT 253
#define DEPTH_LIMIT 7

static char *find_hostname(const root *node, const char *given)
{
    g_autofree char *saved = root_read(node, "proc/sys/kernel/hostname");
    const char *own = saved && *g_strstrip(saved) ? saved : g_get_host_name();
    return text_clean(given ?: own, HOSTNAME_LIMIT);
}

static bool read_compat(struct site *self, GStrv names, GError **error)
{
    for (char **name = names; name && *name; name++) {
        if (g_ascii_strcasecmp(*name, "ceems") == 0)
            self->ceems = true;
        else if (g_ascii_strcasecmp(*name, "dcgm") == 0)
            self->dcgm = true;
        else
            return fail_as(error, ERROR_USAGE, "--compat: \"%s\" is not one of ceems, dcgm", *name);
    }
    return true;
}

static bool is_v1_tree(const char *name)
{
    static const char *const trees[] = { "cpu",    "cpuacct", "cpu,cpuacct", "cpuset",
                                         "memory", "devices", "freezer",     "blkio",
                                         "pids",   "systemd", "unified",     NULL };
    return g_strv_contains(trees, name);
}

/* People copy the path from /proc/PID/cgroup or from the file system. */
static char *below_mount(const char *given, GError **error)
{
    const char *rest = text_after(given, "/sys/fs/cgroup");
    bool mounted = rest && (!*rest || *rest == '/');
    g_auto(GStrv) names = g_strsplit(mounted ? rest : given, "/", -1);
    g_autoptr(GString) path = g_string_new(NULL);
    unsigned depth = 0;
    for (char **name = names; *name; name++) {
        if (!**name || strcmp(*name, ".") == 0)
            continue;
        if (strcmp(*name, "..") == 0 || strpbrk(*name, "*?"))
            return fail_null_as(error, ERROR_USAGE,
                                "--jobs-under: \"%s\" must name one cgroup, with no %s", given,
                                **name == '.' && (*name)[1] == '.' ? ".." : "wildcard");
        if (!mounted || !is_v1_tree(*name))
            g_string_append_printf(path, "%s%s", depth++ ? "/" : "", *name);
        mounted = false;
    }
    if (depth > 0 && depth <= DEPTH_LIMIT)
        return g_strdup(path->str);
    return fail_null_as(
        error, ERROR_USAGE,
        "--jobs-under: \"%s\" must be 1 to %d levels below the top cgroup, as system.slice is",
        given, DEPTH_LIMIT);
}

static bool read_jobs_under(struct site *self, GStrv paths, GError **error)
{
    char **place = self->jobs_under = g_new0(char *, (paths ? g_strv_length(paths) : 0) + 1);
    for (char **path = paths; path && *path; path++) {
        /* The list has been split at the comma in /sys/fs/cgroup/cpu,cpuacct/docker. */
        bool cut = g_str_has_suffix(*path, "/cpu") && path[1] && text_after(path[1], "cpuacct/");
        g_autofree char *whole = g_strjoin(",", *path, cut ? path[1] : NULL, NULL);
        path += cut;
        if (!(*place++ = below_mount(whole, error)))
            return false;
    }
    return true;
}

struct site *site_new(const struct options *options, GError **error)
{
    root *node = root_new(options->root ?: "/", error);
    if (!node)
        return NULL;
    struct site *self = g_new(struct site, 1);
    *self = (struct site){ .root = node,
                           .hostname = find_hostname(node, options->hostname),
                           .slurm_conf = g_strdup(options->slurm_conf),
                           .deadline = options->scheduler_deadline,
                           .learned = g_new0(struct site_learned, 1),
                           .references = 1 };
    if (g_strcmp0(options->gpu_numbering, "minor") == 0)
        self->numbering = NUMBERING_MINOR;
    if (g_strcmp0(options->gpu_numbering, "index") == 0)
        self->numbering = NUMBERING_INDEX;
    if (read_compat(self, options->compat.names, error) &&
        declared_parse(&self->resources, options->compat.resources, error) &&
        read_jobs_under(self, options->compat.jobs_under, error))
        return self;
    site_unref(self);
    return NULL;
}

struct site *site_ref(struct site *self)
{
    g_atomic_int_inc(&self->references);
    return self;
}

void site_unref(struct site *self)
{
    if (!self || !g_atomic_int_dec_and_test(&self->references))
        return;
    root_unref(self->root);
    g_free(self->hostname);
    g_free(self->slurm_conf);
    g_strfreev(self->jobs_under);
    g_free(self->learned);
    g_free(self);
}
