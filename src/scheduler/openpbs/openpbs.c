/* OpenPBS and PBS Professional, with the pbs_cgroups hook. A job is
 *   PREFIX.service/jobid/NUMBER[INDEX].SERVER */
#include "scheduler/openpbs/openpbs.h"

#include <string.h>

#include "scheduler/devices.h"
#include "scheduler/dialect.h"
#include "util/number.h"
#include "util/text.h"

#define PARENT ".service/jobid"
#define VISIBLE "CUDA_VISIBLE_DEVICES"

static bool leads_to_jobs(const char *path)
{
    return g_str_has_suffix(path, PARENT) ||
           strcmp(text_last_component(path), "pbs_jobs.service") == 0;
}

static bool match(const char *path, struct job_identity *is)
{
    const char *name = text_last_component(path), *at = name;
    uint64_t number, index;
    if (!scan_digits(&at, &number) || g_str_has_suffix(name, ".orphan"))
        return false;
    bool element = *at == '[';
    g_autofree char *parent = g_strndup(path, name - path);
    if (!g_str_has_suffix(parent, PARENT "/") ||
        (element && (at++, !scan_digits(&at, &index) || *at++ != ']')) || (*at && *at != '.'))
        return false;
    is->id = description_text(name);
    is->cluster = description_text(*at ? at + 1 : NULL);
    if (element) {
        is->array_id = g_strdup_printf("%" G_GUINT64_FORMAT, number);
        is->array_index = (double)index;
    }
    return true;
}

/* The last value of NAME in a file of NAME=value lines, as a new string; or NULL. */
static char *assigned(const char *text, const char *name)
{
    char *value = NULL;
    g_autofree char *copy = g_strdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *after = text_after(g_strstrip(line), name);
        if (after && *after == '=') {
            g_free(value);
            value = g_shell_unquote(after + 1, NULL);
        }
    }
    return value;
}

/* The hook keeps the job's GPUs in a file of root's, which its owner cannot rewrite. */
static char *gpus_by_hook(const struct site *site, const char *path)
{
    const char *named = site->root->live ? g_getenv("PBS_CONF_FILE") : NULL;
    g_autofree char *settings = root_read(site->root, "%s", named ?: "etc/pbs.conf");
    g_autofree char *home = assigned(settings, "PBS_MOM_HOME") ?: assigned(settings, "PBS_HOME");
    g_autofree char *text =
        root_read(site->root, "%s/aux/%s.env", home ?: "var/spool/pbs", text_last_component(path));
    return assigned(text, VISIBLE);
}

/* Old hooks give numbers, which count from 0 within the job. */
static bool take_names(const char *list, struct job_description *out)
{
    if (!list)
        return false;
    g_auto(GStrv) names = g_strsplit(list, ",", CLAIM_LIMIT);
    for (char **name = names; *name; name++)
        if (!claim_is_name(*name))
            return false;
    for (char **name = names; *name; name++) {
        struct gpu_claim claim = claim_by_name(*name);
        claims_add(out->claims, &claim);
    }
    out->evidence = EVIDENCE_COMPLETE;
    return true;
}

static void describe(const struct site *site, const struct job_view *view,
                     struct job_description *out)
{
    match(view->path, &out->is);
    const struct job_process *witness = job_view_witness(view, "PBS_JOBID");
    if (witness) {
        out->has_variables = true;
        out->is.name = job_process_text(witness, "PBS_JOBNAME");
        out->is.queue = job_process_text(witness, "PBS_QUEUE");
        out->is.account = job_process_text(witness, "PBS_ACCOUNT");
        out->cpus = parse_count(job_process_variable(witness, "NCPUS"));
    }
    out->is.uid = job_view_owner(view, out->has_variables);
    g_autofree char *by_hook = gpus_by_hook(site, view->path);
    if (!take_names(by_hook, out) && !devices_describe(view->devices, out) && witness)
        take_names(job_process_variable(witness, VISIBLE), out);
}

/* Hooks, in pbs_python, can run as the job's owner too. */
static bool launches(const char *parent, const char *child)
{
    return strcmp(parent, "pbs_mom") == 0 && !g_str_has_prefix(child, "pbs_");
}

static const char *const variables[] = {
    "PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE", "PBS_ACCOUNT", "NCPUS", VISIBLE, NULL,
};

const struct manager openpbs_manager = {
    .name = "openpbs",
    .title = "OpenPBS",
    .setup_advice = "enable the pbs_cgroups hook",
    .variables = variables,
    .job_variable = "PBS_JOBID",
    .dialect = &openpbs_dialect,
    .cpuset_is_allocation = true,
    .reads_fences = true,
    .leads_to_jobs = leads_to_jobs,
    .match = match,
    .launches = launches,
    .describe = describe,
};
