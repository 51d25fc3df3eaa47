#include "cli/doctor/sections.h"

#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "util/child.h"
#include "util/number.h"

#define PACKAGED_USER "jobgauge-agent"

static void report_variables(GString *out, const root *node)
{
    int fd = root_open(node, "proc/1/environ");
    if (fd >= 0) {
        close(fd);
        doctor_say(out, "ok", "every job's environment can be read");
    } else {
        doctor_say(
            out, "note",
            "other users' variables cannot be read, so their jobs' names and GPUs come from "
            "the scheduler; the agent needs root, or CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
    }
}

/* doctor is mostly run by root, whom the scheduler tells everything. The agent's user comes from
 * its unit and not from a running process, since anybody can start an agent. */
static char *agents_user(const struct site *site)
{
    const char *const argv[] = { "systemctl", "show", "--property=LoadState,User",
                                 "jobgauge-agent.service", NULL };
    g_autoptr(GString) output =
        site->root->live
            ? child_run(&(struct child_command){ argv, .deadline = site->deadline }, NULL)
            : NULL;
    g_auto(GStrv) unit = g_strsplit(output ? output->str : "", "\n", -1);
    if (g_strcmp0(g_environ_getenv(unit, "LoadState"), "loaded") != 0)
        return g_strdup(PACKAGED_USER);
    const char *user = g_environ_getenv(unit, "User");
    return g_strdup(user && *user ? user : "root");
}

static void report_privacy(GString *out, const struct site *site, const struct scheduler *scheduler)
{
    g_autofree char *user = agents_user(site);
    const struct passwd *account = site->root->live ? getpwnam(user) : NULL;
    double uid = account ? account->pw_uid : parse_count(user);
    /* The scheduler can hide its list of users too. */
    bool may_ask = getuid() == 0 || getuid() == uid, sure = false;
    g_autofree char *advice = scheduler->access_advice(site, user, uid, may_ask, &sure);
    if (advice)
        doctor_say(out, sure ? "fix" : "note", "%s", advice);
    else
        doctor_say(out, "ok", "%s shows every job to the agent's user, %s", scheduler->title, user);
}

void doctor_report_access(GString *out, const struct tracker *tracker)
{
    const struct site *site = tracker_site(tracker);
    g_autoptr(GString) lines = g_string_new(NULL);
    if (site->root->live)
        report_variables(lines, site->root);
    for (const struct scheduler *const *scheduler = schedulers; *scheduler; scheduler++)
        if (!tracker_options(tracker)->no_scheduler_commands && (*scheduler)->hides_jobs &&
            (*scheduler)->hides_jobs(site))
            report_privacy(lines, site, *scheduler);
    if (lines->len)
        g_string_append_printf(out, "\nAccess\n%s", lines->str);
}
