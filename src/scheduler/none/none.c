/* No scheduler: each child of a cgroup that --jobs-under names is a job. */
#include "scheduler/none/none.h"

#include <string.h>

#include "util/error.h"
#include "util/number.h"
#include "util/text.h"

#define DEPTH_LIMIT 7

static GStrv parents;

const char *const *no_scheduler_parents(void)
{
    static const char *const none[] = { NULL };
    return parents ? (const char *const *)parents : none;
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
        if (strcmp(*name, "..") == 0 || strpbrk(*name, "*?")) {
            fail_as(error, ERROR_USAGE, "--jobs-under: \"%s\" must name one cgroup, with no %s",
                    given, **name == '.' && (*name)[1] == '.' ? ".." : "wildcard");
            return NULL;
        }
        if (!mounted || !is_v1_tree(*name))
            g_string_append_printf(path, "%s%s", depth++ ? "/" : "", *name);
        mounted = false;
    }
    if (depth > 0 && depth <= DEPTH_LIMIT)
        return g_strdup(path->str);
    fail_as(error, ERROR_USAGE,
            "--jobs-under: \"%s\" must be 1 to %d levels below the top cgroup, as system.slice is",
            given, DEPTH_LIMIT);
    return NULL;
}

bool no_scheduler_configure(GStrv paths, GError **error)
{
    g_auto(GStrv) clean = g_new0(char *, (paths ? g_strv_length(paths) : 0) + 1);
    char **place = clean;
    for (char **path = paths; path && *path; path++) {
        /* The list has been split at the comma in /sys/fs/cgroup/cpu,cpuacct/docker. */
        bool cut = g_str_has_suffix(*path, "/cpu") && path[1] && text_after(path[1], "cpuacct/");
        g_autofree char *whole = g_strjoin(",", *path, cut ? path[1] : NULL, NULL);
        path += cut;
        if (!(*place++ = below_mount(whole, error)))
            return false; // NOLINT(clang-analyzer-unix.Malloc): the analyzer does not see g_auto
    }
    g_strfreev(parents);
    parents = g_steal_pointer(&clean);
    return true;
}

static bool leads_to_jobs(const char *path)
{
    for (const char *const *parent = no_scheduler_parents(); *parent; parent++) {
        const char *rest = text_after(*parent, path);
        if (rest && (!*rest || *rest == '/'))
            return true;
    }
    return false;
}

/* Whether the cgroup leads to other jobs. Taking it as one job would hide those. */
static bool is_home_of_jobs(const char *path)
{
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++)
        if ((*scheduler)->leads_to_jobs(path))
            return true;
    return false;
}

static bool match(const char *path, struct job_identity *identity)
{
    const char *name = text_last_component(path);
    if (!*no_scheduler_parents() || name == path || !*name)
        return false;
    g_autofree char *parent = g_strndup(path, name - path - 1);
    if (!g_strv_contains(no_scheduler_parents(), parent) || is_home_of_jobs(path))
        return false;
    identity->id = description_text(name);
    identity->queue = description_text(parent);
    const char *digits = strcmp(parent, "user.slice") == 0 ? text_after(name, "user-") : NULL;
    uint64_t uid;
    if (digits && scan_digits(&digits, &uid) && strcmp(digits, ".slice") == 0 && uid <= UINT32_MAX)
        identity->uid = (double)uid;
    return true;
}

static void describe(const struct site *site G_GNUC_UNUSED, const struct job_view *view,
                     struct job_description *out)
{
    match(view->path, &out->identity);
    out->has_variables = view->processes->len > 0;
    out->identity.uid = known_or(out->identity.uid, job_view_owner(view, out->has_variables));
    out->holding = HOLDING_NOTHING;
}

static const char *const variables[] = { NULL };

const struct scheduler no_scheduler = {
    .name = "cgroup",
    .title = "Other",
    .setup_advice = "name the parent of their cgroups with --jobs-under",
    .variables = variables,
    .quota_is_allocation = true,
    .leads_to_jobs = leads_to_jobs,
    .match = match,
    .describe = describe,
};
