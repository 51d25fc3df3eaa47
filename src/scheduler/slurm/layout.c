/* Slurm's cgroup layouts:
 *   v1  slurm[_NODE]/uid_UID/job_ID
 *   v2  SLICE/[NODE_]slurmstepd.scope/job_ID, or from 26.05 a SLUID in place of job_ID */
#include "scheduler/slurm/slurm.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

#define SCOPE "slurmstepd.scope"
#define SLUID_DIGITS 13

static bool is_scope(const char *name)
{
    return strcmp(name, SCOPE) == 0 || g_str_has_suffix(name, "_" SCOPE);
}

static bool is_v1_top(const char *name)
{
    return strcmp(name, "slurm") == 0 || g_str_has_prefix(name, "slurm_");
}

/* The number in a name such as job_12, or unknown. */
static double numbered(const char *name, const char *prefix)
{
    const char *digits = text_after(name, prefix);
    uint64_t number;
    bool valid = digits && scan_digits(&digits, &number) && !*digits && number <= UINT32_MAX;
    return valid ? (double)number : UNKNOWN;
}

static bool is_sluid(const char *name)
{
    return name[0] == 's' && strlen(name + 1) == SLUID_DIGITS &&
           strspn(name + 1, "0123456789ABCDEFGHJKMNPQRSTVWXYZ") == SLUID_DIGITS;
}

bool slurm_leads_to_jobs(const struct site *site G_GNUC_UNUSED, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    unsigned count = g_strv_length(names);
    if (count == 0)
        return false;
    const char *last = names[count - 1];
    return is_scope(last) || is_v1_top(last) ||
           (count > 1 && is_v1_top(names[count - 2]) && known(numbered(last, "uid_")));
}

bool slurm_match(const struct site *site G_GNUC_UNUSED, const char *path,
                 struct job_identity *identity)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    unsigned count = g_strv_length(names);
    if (count < 2)
        return false;
    const char *last = names[count - 1], *parent = names[count - 2];
    if (is_scope(parent) && is_sluid(last)) {
        identity->alias = identity->alias ?: g_strdup(last);
        return true;
    }
    double id = numbered(last, "job_"), uid = numbered(parent, "uid_");
    if (!known(id) ||
        !(is_scope(parent) || (count > 2 && known(uid) && is_v1_top(names[count - 3]))))
        return false;
    identity->id = g_strdup_printf("%.0f", id);
    identity->uid = uid;
    return true;
}

char *slurm_node_in_path(const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++) {
        if (g_str_has_suffix(*name, "_" SCOPE))
            return g_strndup(*name, strlen(*name) - strlen("_" SCOPE));
        if (g_str_has_prefix(*name, "slurm_") && name[1] && g_str_has_prefix(name[1], "uid_"))
            return g_strdup(text_after(*name, "slurm_"));
    }
    return NULL;
}

char *slurm_node_name(const struct site *site, const char *path)
{
    return slurm_node_in_path(path) ?: g_strdup(site->hostname);
}
