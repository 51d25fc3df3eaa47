#include "scheduler/slurm/privacy.h"

#include <string.h>
#include <unistd.h>

#include "scheduler/slurm/config.h"
#include "util/child.h"
#include "util/log.h"
#include "util/number.h"

#define CONSEQUENCE                                                                                \
    "Slurm's PrivateData=jobs hides other users' jobs from the agent, so some will lack their "    \
    "name or GPUs"

/* Slurm itself looks for this part of the word, in any case. */
bool slurm_hides_jobs(const struct site *site)
{
    g_autofree char *kinds = slurm_config_value(site, "slurm.conf", "privatedata");
    return kinds && strcasestr(kinds, "job");
}

void slurm_warn_if_hidden(const struct site *site)
{
    if (getuid() != 0 && slurm_hides_jobs(site))
        log_once("private-data", "Slurm did not show a job that runs here, perhaps because of "
                                 "PrivateData=jobs; run jobgauge doctor as root to check");
}

/* The controller goes by the uid in a request, and not by the name that sacctmgr shows. So it is
 * asked for its own view: "UserName=NAME(UID) ... AdminLevel=Operator". *uid is left as it is if
 * the user is no operator. */
static bool ask_operators_uid(const struct site *site, const char *user, double *uid)
{
    g_autofree char *which = g_strconcat("users=", user, NULL);
    const char *const argv[] = { "scontrol", "show", "assoc_mgr", "flags=users", which, NULL };
    g_autoptr(GString) output =
        child_run(&(struct child_command){ argv, .deadline = site->deadline }, NULL);
    g_autofree char *start = g_strconcat("UserName=", user, "(", NULL);
    const char *at = output ? strstr(output->str, start) : NULL;
    uint64_t number;
    if (at && (strstr(at, "AdminLevel=Operator") || strstr(at, "AdminLevel=Administrator")) &&
        (at += strlen(start), scan_digits(&at, &number)))
        *uid = (double)number;
    return output != NULL;
}

char *slurm_access_advice(const struct site *site, const char *user, double uid, bool may_ask,
                          bool *sure)
{
    g_autofree char *slurm_user = slurm_config_value(site, "slurm.conf", "slurmuser");
    g_autofree char *storage = slurm_config_value(site, "slurm.conf", "accountingstoragetype");
    if (uid == 0 || g_strcmp0(user, slurm_user) == 0)
        return NULL;
    *sure = true;
    if (!storage || !strstr(storage, "slurmdbd"))
        return g_strdup(CONSEQUENCE ". Without slurmdbd there are no operators, so let it run as "
                                    "root: with systemctl edit jobgauge-agent, set User=root and "
                                    "CapabilityBoundingSet=CAP_DAC_OVERRIDE under [Service], and "
                                    "chown -R root /var/spool/jobgauge/*");
    double operators_uid = UNKNOWN;
    *sure = may_ask && known(uid) && ask_operators_uid(site, user, &operators_uid);
    if (operators_uid == uid)
        return NULL;
    if (known(operators_uid))
        return g_strdup_printf(CONSEQUENCE ". %s is an operator, but the controller does not know "
                                           "it by its uid here, %.0f. Give it one uid on the "
                                           "controller and all nodes, and run scontrol reconfigure",
                               user, uid);
    return g_strdup_printf(CONSEQUENCE "%s. Give %s one uid on the controller and all nodes, and "
                                       "run: sacctmgr add account jobgauge; sacctmgr add user %s "
                                       "account=jobgauge adminlevel=operator",
                           *sure ? "" : ", unless its user is an operator", user, user);
}
