/* OpenPBS and PBS Professional, with the pbs_cgroups hook. */
#include "scheduler/openpbs/openpbs.h"

#include <string.h>

#include "scheduler/devices.h"
#include "scheduler/script/directives.h"
#include "util/json.h"
#include "util/number.h"
#include "util/text.h"

#define MOST_THREADS 16
#define VISIBLE "CUDA_VISIBLE_DEVICES"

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

static char *mom_home(const struct site *site)
{
    const char *named = site->root->live ? g_getenv("PBS_CONF_FILE") : NULL;
    g_autofree char *settings = root_read(site->root, "%s", named ?: "etc/pbs.conf");
    return assigned(settings, "PBS_MOM_HOME") ?: assigned(settings, "PBS_HOME") ?: g_strdup("var/spool/pbs");
}

/* The hook keeps the job's GPUs in a file of root's, which its owner cannot rewrite. */
static char *gpus_by_hook(const struct site *site, const char *home, const char *id)
{
    g_autofree char *text = id ? root_read(site->root, "%s/aux/%s.env", home, id) : NULL;
    return assigned(text, VISIBLE);
}

struct overlap {
    unsigned cpu;
    const char *cpuset;
    double count;
};

static void count_if_within(unsigned first, unsigned last, void *data)
{
    struct overlap *overlap = data;
    overlap->count += overlap->cpu >= first && overlap->cpu <= last;
}

static void count_siblings(unsigned first, unsigned last, void *data)
{
    struct overlap *overlap = data;
    for (overlap->cpu = first; overlap->cpu <= MIN(last, first + MOST_THREADS); overlap->cpu++)
        parse_ranges(overlap->cpuset, count_if_within, overlap);
}

/* By default the hook gives a job one thread of each core; with use_hyperthreads, all of them. */
static double threads_per_core(const struct site *site, const char *cpuset)
{
    g_autofree char *siblings =
        root_read(site->root, "sys/devices/system/cpu/cpu%lu/topology/thread_siblings_list",
                  strtoul(cpuset, NULL, 10));
    struct overlap overlap = { .cpuset = cpuset };
    return known(parse_ranges(siblings, count_siblings, &overlap)) ? overlap.count : UNKNOWN;
}

/* Only root can read this from the hook's settings. Otherwise it is inferred from NCPUS, which
 * equals ncpus for a job of one rank. */
static bool ncpus_are_cores(const struct site *site, const char *home, double ncpus, double cores)
{
    g_autofree char *text = root_read(site->root, "%s/mom_priv/hooks/pbs_cgroups.CF", home);
    g_autoptr(json_t) settings = json_loads(text ?: "", 0, NULL);
    const json_t *setting = json_object_get(settings, "ncpus_are_cores");
    /* It can also be a rule that names hosts or their types. */
    return json_is_boolean(setting) ? json_is_true(setting) : ncpus == cores;
}

/* Without a cpuset nothing on the node tells how many CPUs a job holds: NCPUS is the threads of
 * one rank. */
static void read_threads(const struct site *site, const char *home, const struct job_view *view,
                         const struct job_process *process, struct job_identity *identity)
{
    if (!view->cpuset)
        return;
    identity->threads_per_core = threads_per_core(site, view->cpuset);
    double cores = parse_ranges(view->cpuset, NULL, NULL) / identity->threads_per_core;
    if (identity->threads_per_core > 1 &&
        ncpus_are_cores(site, home, parse_count(job_process_variable(process, "NCPUS")), cores))
        identity->threads_per_cpu = identity->threads_per_core;
}

/* Under v2 the cgroup's name has only the number, and the job's variable may add the rest. */
static void complete_id(const char *path, const char *claimed, struct job_identity *identity)
{
    const char *name = text_last_component(path);
    size_t digits = strcspn(name, ".");
    if (!identity->id && strncmp(name, claimed, digits) == 0 && !g_ascii_isdigit(claimed[digits]))
        openpbs_read_id(claimed, identity);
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
    openpbs_match(site, view->path, &out->identity);
    g_autofree char *home = mom_home(site);
    const struct job_process *process = job_view_process_with_variable(view, "PBS_JOBID");
    if (process) {
        out->has_variables = true;
        out->identity.name = job_process_text(process, "PBS_JOBNAME");
        out->identity.queue = job_process_text(process, "PBS_QUEUE");
        out->identity.account = job_process_text(process, "PBS_ACCOUNT");
        complete_id(view->path, job_process_variable(process, "PBS_JOBID"), &out->identity);
        read_threads(site, home, view, process, &out->identity);
    }
    out->identity.uid = job_view_owner(view, out->has_variables);
    g_autofree char *by_hook = gpus_by_hook(site, home, out->identity.id);
    if (!take_names(by_hook, out) && !devices_describe(view->devices, out) && process)
        take_names(job_process_variable(process, VISIBLE), out);
}

/* Hooks, in pbs_python, can run as the job's owner too. */
static bool launches(const char *parent, const char *child)
{
    return strcmp(parent, "pbs_mom") == 0 && !g_str_has_prefix(child, "pbs_");
}

/* A whole array is 2026[].server, and an element 2026[3] once the server is left out. */
static void parse_id(const char *typed, struct id_meanings *out)
{
    id_meanings_read_element(out, typed, '[', "]");
    const char *brackets = strstr(typed, "[]");
    if (brackets && !out->whole_array)
        out->whole_array = g_strndup(typed, brackets - typed);
}

static const char *const variables[] = {
    "PBS_JOBID", "PBS_JOBNAME", "PBS_QUEUE", "PBS_ACCOUNT", "NCPUS", VISIBLE, NULL,
};

const struct scheduler openpbs_scheduler = {
    .name = "openpbs",
    .title = "OpenPBS",
    .setup_advice = "enable the pbs_cgroups hook, with its cpuset subsystem",
    .variables = variables,
    .job_variable = "PBS_JOBID",
    .ids_end_in_server = true,
    .script_format = &openpbs_script_format,
    .cpuset_is_allocation = true,
    .reads_device_allowlist = true,
    .leads_to_jobs = openpbs_leads_to_jobs,
    .match = openpbs_match,
    .launches = launches,
    .parse_id = parse_id,
    .describe = describe,
};
