/* Apache Mesos. On v1 and v2 a container is mesos/ID; on v2 its processes are in a child named
 * leaf. A nested one, mesos/ID/mesos/CHILD, lives on its parent's resources and counts in it. */
#include "scheduler/mesos/mesos.h"

#include <string.h>

#include "scheduler/devices.h"
#include "util/text.h"

static bool leads_to_jobs(const struct site *site G_GNUC_UNUSED, const char *path)
{
    return strcmp(text_last_component(path), "mesos") == 0;
}

static bool match(const struct site *site, const char *path, struct job_identity *identity)
{
    static const char *const not_containers[] = { "", "slave", "agent", "leaf", "mesos", NULL };
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    unsigned count = g_strv_length(names);
    if (count < 2 || !leads_to_jobs(site, names[count - 2]) ||
        g_strv_contains(not_containers, names[count - 1]))
        return false;
    identity->id = description_text(names[count - 1]);
    identity->nodes = 1;
    return true;
}

static void describe(const struct site *site, const struct job_view *view,
                     struct job_description *out)
{
    match(site, view->path, &out->identity);
    const struct job_process *executor = job_view_process_with_variable(view, "MESOS_EXECUTOR_ID");
    if (executor) {
        out->has_variables = true;
        out->identity.name = job_process_text(executor, "MESOS_EXECUTOR_ID");
        out->identity.account = job_process_text(executor, "MESOS_FRAMEWORK_ID");
    }
    out->identity.uid = job_view_owner(view, out->has_variables);
    if (view->memory_reserved > 0 && isfinite(view->memory_reserved))
        out->memory = view->memory_reserved;
    /* On v2, device constraints are an eBPF program, which leaves no allowlist to read. */
    if (!devices_describe(view->devices, out))
        out->holding = HOLDING_BY_USE;
}

static bool launches(const char *parent, const char *child G_GNUC_UNUSED)
{
    return g_str_has_prefix(parent, "mesos-");
}

static const char *const variables[] = { "MESOS_EXECUTOR_ID", "MESOS_FRAMEWORK_ID", NULL };

const struct scheduler mesos_scheduler = {
    .name = "mesos",
    .title = "Mesos",
    .setup_advice = "start its agent with --isolation=cgroups/cpu,cgroups/mem",
    .variables = variables,
    .weight_is_allocation = true,
    .reads_device_allowlist = true,
    .limit_cgroup = "leaf",
    .leads_to_jobs = leads_to_jobs,
    .match = match,
    .launches = launches,
    .describe = describe,
};
