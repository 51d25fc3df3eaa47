/* Slurm's cgroup layouts:
 *   v1  slurm[_NODE]/uid_UID/job_ID
 *   v2  SLICE/[NODE_]slurmstepd.scope/job_ID, or from 26.05 a SLUID in place of job_ID */
#include "scheduler/slurm/slurm.h"

#include <string.h>

#include "scheduler/accounting.h"
#include "scheduler/script/directives.h"
#include "scheduler/slurm/config.h"
#include "scheduler/slurm/privacy.h"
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

static bool leads_to_jobs(const struct site *site G_GNUC_UNUSED, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    unsigned count = g_strv_length(names);
    if (count == 0)
        return false;
    const char *last = names[count - 1];
    return is_scope(last) || is_v1_top(last) ||
           (count > 1 && is_v1_top(names[count - 2]) && known(numbered(last, "uid_")));
}

static bool match(const struct site *site G_GNUC_UNUSED, const char *path,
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

static char *display_id(const struct job_identity *identity)
{
    if (identity->array_id && known(identity->array_index))
        return g_strdup_printf("%s_%.0f", identity->array_id, identity->array_index);
    if (identity->het_job_id)
        return g_strdup_printf("%s+%.0f", identity->het_job_id, identity->het_job_offset);
    return NULL;
}

/* An element is 10_2. sacct shows steps as 11.batch or 11.0, and squeue shows the waiting elements
 * of an array as 10_[2-9]. */
static void parse_id(const char *typed, struct id_meanings *out)
{
    id_meanings_read_element(out, typed, '_', "");
    if (g_regex_match_simple("^\\d[\\d_+]*\\.(batch|extern|interactive|\\d+)$", typed, G_REGEX_RAW,
                             0))
        out->enclosing = g_strndup(typed, strcspn(typed, "."));
    else if (g_regex_match_simple("^\\d+_\\[[-\\d,:%]+]$", typed, G_REGEX_RAW, 0))
        out->enclosing = g_strndup(typed, strcspn(typed, "_"));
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

static bool launches(const char *parent, const char *child)
{
    return strcmp(parent, "slurmstepd") == 0 && strcmp(child, parent) != 0;
}

static const char *const variables[] = {
    "SLURM_JOB_ID",
    "SLURM_JOB_NAME",
    "SLURM_JOB_ACCOUNT",
    "SLURM_JOB_PARTITION",
    "SLURM_JOB_NUM_NODES",
    "SLURM_JOB_START_TIME",
    "SLURM_JOB_END_TIME",
    "SLURM_CLUSTER_NAME",
    "SLURMD_NODENAME",
    "SLURM_ARRAY_JOB_ID",
    "SLURM_ARRAY_TASK_ID",
    "SLURM_ARRAY_TASK_COUNT",
    "SLURM_RESTART_COUNT",
    "SLURM_CPUS_ON_NODE",
    "SLURM_NTASKS",
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_PER_GPU",
    "SLURM_MEM_PER_NODE",
    "SLURM_MEM_PER_CPU",
    "SLURM_JOB_GPUS",
    "SLURM_STEP_GPUS",
    "SLURM_SHARDS_ON_NODE",
    "CUDA_VISIBLE_DEVICES",
    "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    NULL,
};

static const char *const lasting_folders[] = { "step_batch", "step_extern", "step_interactive",
                                               NULL };

const struct scheduler slurm_scheduler = {
    .name = "slurm",
    .title = "Slurm",
    .setup_advice = "set ProctrackType=proctrack/cgroup, TaskPlugin=task/cgroup and "
                    "JobAcctGatherType=jobacct_gather/cgroup in slurm.conf",
    .variables = variables,
    .job_variable = "SLURM_JOB_ID",
    /* It does so for a job whose nodes had to boot first. */
    .moves_starts = true,
    .process_title = "slurmstepd",
    .script_format = &slurm_script_format,
    .accounting = &slurm_accounting,
    .cpuset_is_allocation = true,
    /* Slurm removes a job's cgroup when the job ends; this is for the times when that fails. */
    .empty_seconds = 60,
    .lasting_folders = lasting_folders,
    .leads_to_jobs = leads_to_jobs,
    .match = match,
    .launches = launches,
    .node_in_path = slurm_node_in_path,
    .display_id = display_id,
    .parse_id = parse_id,
    .describe = slurm_describe,
    .cluster = slurm_config_cluster,
    .command = "scontrol",
    .ask = slurm_ask,
    .read_answer = slurm_read_answer,
    .hides_jobs = slurm_hides_jobs,
    .access_advice = slurm_access_advice,
    .save_settings = slurm_config_save,
};
