/* No scheduler: each child of a cgroup that --jobs-under names is a job. */
#include "scheduler/none/none.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

static bool leads_to_jobs(const struct site *site, const char *path)
{
    for (char **parent = site->jobs_under; *parent; parent++) {
        const char *rest = text_after(*parent, path);
        if (rest && (!*rest || *rest == '/'))
            return true;
    }
    return false;
}

static bool match(const struct site *site, const char *path, struct job_identity *identity)
{
    const char *name = text_last_component(path);
    if (name == path || !*name)
        return false;
    g_autofree char *parent = g_strndup(path, name - path - 1);
    if (!g_strv_contains((const char *const *)site->jobs_under, parent))
        return false;
    identity->id = description_text(name);
    identity->queue = description_text(parent);
    const char *digits = strcmp(parent, "user.slice") == 0 ? text_after(name, "user-") : NULL;
    uint64_t uid;
    if (digits && scan_digits(&digits, &uid) && strcmp(digits, ".slice") == 0 && uid <= UINT32_MAX)
        identity->uid = (double)uid;
    return true;
}

static void describe(const struct site *site, const struct job_view *view,
                     struct job_description *out)
{
    match(site, view->path, &out->identity);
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
